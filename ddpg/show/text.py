"""Tables, pictures and source code for the notebook."""

import inspect
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from IPython.display import Markdown
from PIL.Image import Image

from ..envs.reacher.env import LABELS
from ..envs.reacher.scene import draw_arm
from ..settings.schema import FIELDS, Settings
from ..support.tables import markdown_table


def source(*functions: Any) -> Markdown:
    """The real source of functions or classes, so that a lesson cannot drift from the code."""
    code = "\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    return Markdown(f"```python\n{code}```")


def labelled(state: Sequence[float]) -> Markdown:
    """One observation of the Reacher, with what each number means."""
    if len(state) != len(LABELS):
        return Markdown(markdown_table(("index", "value"), enumerate(state)))
    groups: dict[str, list[int]] = {}
    for index, label in enumerate(LABELS):
        groups.setdefault(label[:-2] if label[-2] == " " else label, []).append(index)
    rows = [
        (
            "–".join(map(str, sorted({indices[0], indices[-1]}))),
            f"{name} ({', '.join('xyzw'[: len(indices)])})" if len(indices) > 1 else name,
            ", ".join(f"{round(float(state[i]), 2) + 0.0:g}" for i in indices),
        )
        for name, indices in groups.items()
    ]
    return Markdown(markdown_table(("index", "meaning", "value"), rows))


def picture(state: np.ndarray, goal_size: float) -> Image | Markdown:
    if len(state) != len(LABELS):
        return Markdown("*Only the Reacher can be drawn.*")
    return draw_arm(state, goal_size)


def differences(**named: Settings) -> Markdown:
    """The settings in which some recipes differ."""
    values = [{key: value for _, section in s for key, value in section} for s in named.values()]
    rows = [
        (key, *(each[key] for each in values), FIELDS[key].description)
        for key in FIELDS
        if key not in ("checkpoint", "out") and len({each[key] for each in values}) > 1
    ]
    return Markdown(markdown_table(("setting", *named, "meaning"), rows))
