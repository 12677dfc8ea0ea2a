"""Putting the files in `web/`, three.js and some data into one page that makes no request."""

import base64
import gzip
import html
import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from unity_reacher.drawing.scene import LOOK, SHAPE
from unity_reacher.simulator.env import STEPS_PER_SECOND

FRAME_HEIGHT = 560  # until the page has measured itself


def build(title: str, body: str, scripts: Sequence[str], **data: Any) -> str:
    """The page whose scripts find these keywords in `data`."""
    data |= {"look": LOOK, "shape": SHAPE._asdict(), "stepsPerSecond": STEPS_PER_SECOND}
    return Template(_read("web/page.html")).substitute(
        title=html.escape(title),
        style=_read("web/page.css"),
        body=_read(f"web/{body}"),
        licence=_read("vendor/LICENSE"),
        data=json.dumps(data | {"three": _three()}).replace("<", r"\u003c"),  # no early </script>
        script="\n".join(_read(f"web/{name}") for name in ("start.js", "stage.js", *scripts)),
    )


def framed(page: str, title: str) -> str:
    """A page within a notebook. Where scripts are off, it takes no room."""
    return (
        "<style>@media (scripting: none) { .ddpg-frame { display: none } }</style>"
        f'<iframe class="ddpg-frame" title="{title}" srcdoc="{html.escape(page)}" '
        f'style="width:100%;height:{FRAME_HEIGHT}px;border:0;border-radius:6px"></iframe>'
    )


def packed(rows: np.ndarray, unit: float = 0.0) -> dict[str, Any]:
    """An array with a row for each step, as 16-bit counts of `unit`, for `unpack` in start.js.

    Changes from step to step compress far better than the counts do. Without a unit, or with one
    too small for the largest number, it takes the finest that fits.
    """
    unit = max(unit, float(np.abs(rows).max()) / np.iinfo("i2").max) or 1.0
    changes = np.diff(np.round(rows / unit).astype("<i2"), axis=0, prepend=np.int16(0))
    return {"changes": _zipped(changes.tobytes()), "steps": len(rows), "unit": unit}


def _zipped(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _three() -> str:
    return _zipped(_read("vendor/three.min.js").encode())
