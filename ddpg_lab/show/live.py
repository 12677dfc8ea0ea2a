"""Widgets whose cell is still right after a reload, a restart of the kernel, or a save.

A reloaded page gets its widgets back from the kernel, but forgets how to update other outputs.
A saved notebook has those other outputs, but no widgets. So a result is shown inside the widget,
and a copy of it follows as a plain output, which the widget hides for as long as it is there.
"""

import html
import secrets
from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from .notebook import NEEDS_KERNEL, WIDGET

RUN_AGAIN = "If the controls above are missing or do not answer, run this cell again."
NO_ANSWER = "If a choice changes nothing below, the kernel has restarted: rerun the cell."
# JupyterLab would say "model not found", or "Loading widget..." for ever.
NO_DEAD_WIDGET = ".jp-OutputArea-child:has(+ * .ddpg-advice) > .jp-OutputArea-output:not(:has(*))"


class Live(widgets.VBox):
    """Some controls, the result that they chose, and a line of advice for when they are gone."""

    def __init__(self, controls: Sequence[widgets.Widget], advice: str = RUN_AGAIN) -> None:
        self.result, self._copy_class = widgets.HTML(), f"ddpg-{secrets.token_hex(8)}"
        self._plain = {"advice": _advice(advice)}
        self._handles: dict[str, Any] = {}
        hider = widgets.HTML(_hiding(f".{self._copy_class}"), layout={"display": "none"})
        hint = [widgets.HTML(_small(NO_ANSWER))] if advice == RUN_AGAIN else []
        super().__init__([*controls, *hint, self.result, hider])

    def __repr__(self) -> str:
        return "Run this cell to see its controls."

    def _ipython_display_(self) -> None:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        outputs = {"widget": {WIDGET: view, "text/plain": repr(self)}} | self._plain
        for name, data in outputs.items():
            self._handles[name] = display(data, display_id=True, **_options(name))

    def show(self, result: str, text: str, copy: str = "") -> None:
        """`result` is HTML, and `text` says the same. A saved notebook keeps `copy`, if given."""
        self.result.value = result
        hidden = f'<div class="{self._copy_class}">{copy or result}</div>'
        self._update("copy", {"text/html": hidden, "text/plain": text})

    def advise(self, advice: str) -> None:
        self._update("advice", _advice(advice))

    def give_way(self, content: object = None) -> None:
        """The work is done, and a plain output takes the widget's place."""
        self._update("advice", {"text/plain": ""})
        if handle := self._handles.get("widget"):
            handle.update(content or {"text/plain": ""}, raw=not content)

    def _update(self, name: str, data: dict[str, str]) -> None:
        self._plain[name] = data
        if handle := self._handles.get(name):
            handle.update(data, **_options(name))


def _advice(text: str) -> dict[str, str]:
    return {"text/html": _hiding(NO_DEAD_WIDGET) + _small(text, "ddpg-advice"), "text/plain": text}


def _small(text: str, kind: str = "") -> str:
    return f'<small class="{kind}" style="opacity:0.7">{html.escape(text)}</small>'


def _hiding(selector: str) -> str:
    return f"<style>{selector} {{ display: none }}</style>"


def _options(name: str) -> dict[str, Any]:
    return {"raw": True, "metadata": {NEEDS_KERNEL: True} if name == "advice" else {}}
