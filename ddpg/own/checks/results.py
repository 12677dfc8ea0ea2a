"""What the checks find, and how it is shown."""

import html
import json
import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..places import Place

PASS, FAULT, WARNING, NOT_CHECKED = "pass", "fault", "warning", "not checked"
COLOURS = {PASS: "#1a7f37", FAULT: "#cf222e", WARNING: "#9a6700", NOT_CHECKED: "#6e7781"}
NAMES = (
    *("running", "actor output", "critic output", "layers", "initial weights"),
    *("target networks", "target copies", "soft update"),
    *("TD target", "critic loss", "actor loss", "optimizers", "gradients"),
    *("buffer", "sampling", "full buffer"),
    *(
        "noise",
        "noise mean",
        "noise per arm",
        "noise memory",
    ),
    *("acting", "acting mode", "action limits", "probe task"),
)


class Finding(Exception):
    """A check returns what it saw if all is well, and raises one of these if not."""

    result: ClassVar[str]

    def __init__(self, text: str, place: Place | None = None) -> None:
        self.text, self.place = text, place


class Fault(Finding):
    result = FAULT


class Doubt(Finding):
    result = WARNING


class Unreached(Finding):
    result = NOT_CHECKED


class Check(NamedTuple):
    name: str
    result: str
    text: str
    place: Place | None = None

    @property
    def message(self) -> str:
        return self.text + (f"\nWhere: {self.place}" if self.place else "")


@dataclass(frozen=True, repr=False)
class Report:
    agent: str
    checks: tuple[Check, ...]

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    @property
    def faults(self) -> list[Check]:
        return [check for check in self.checks if check.result == FAULT]

    @property
    def summary(self) -> str:
        counts = Counter(check.result for check in self.checks)
        said = [f"{counts[FAULT] or 'no'} fault{'s' * (counts[FAULT] > 1)}"]
        said += [f"{counts[WARNING]} warning{'s' * (counts[WARNING] > 1)}"] * bool(counts[WARNING])
        said += [f"{counts[NOT_CHECKED]} not checked"] * bool(counts[NOT_CHECKED])
        return f"{self.agent}: {', '.join(said)}, {counts[PASS]} passed."

    def to_json(self) -> str:
        keys = "name", "result", "message"
        return json.dumps({"checks": [{k: getattr(c, k) for k in keys} for c in self.checks]})

    def _rows(self) -> list[tuple[str, str, str]]:
        """The worst first. Checks that have the same to say share a row."""
        rows: dict[tuple[str, str], list[str]] = {}
        for result in FAULT, WARNING, NOT_CHECKED, PASS:
            for check in self.checks:
                if check.result == result:
                    rows.setdefault((result, check.message), []).append(check.name)
        return [(result, ", ".join(names), message) for (result, message), names in rows.items()]

    def __repr__(self) -> str:
        lines = []
        for result, names, message in self._rows():
            if result != PASS:
                lines.append(f"{result}: {names}")
                for line in message.splitlines():
                    lines += [f"  {line}"] if line.startswith(("Where", " ")) else _wrapped(line)
                lines.append("")
        if passed := [check.name for check in self.checks if check.result == PASS]:
            lines += textwrap.wrap(f"pass: {', '.join(passed)}", 96, subsequent_indent="  ")
        return "\n".join([*lines, self.summary])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left;vertical-align:top;{}">{}</td>'.format
        rows = [
            cell(f"white-space:nowrap;font-weight:bold;color:{COLOURS[result]}", result)
            + cell("", names)
            + cell("white-space:pre-wrap", html.escape(message))
            for result, names, message in self._rows()
        ]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        title = f"<p><b>{html.escape(self.summary)}</b></p>"
        return f'{title}<table class="tex2jax_ignore">{table}</table>'


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, 96, initial_indent="  ", subsequent_indent="  ")
