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


def build(title: str, summary: str, body: str, scripts: Sequence[str], **data: Any) -> str:
    """The page whose scripts find these keywords in `data`. Without scripts, it has `summary`."""
    data |= {"look": LOOK, "shape": SHAPE._asdict(), "stepsPerSecond": STEPS_PER_SECOND}
    packed = json.dumps(data | {"three": _three()}).replace("<", r"\u003c")  # no early </script>
    return plain_page(
        title,
        Template(read("web/scripted.html")).substitute(
            summary=html.escape(summary),
            body=read(f"web/{body}"),
            licence=read("vendor/LICENSE"),
            data=packed,
            script="\n".join(read(f"web/{name}") for name in ("start.js", "stage.js", *scripts)),
        ),
    )


def plain_page(title: str, body: str) -> str:
    colours = " ".join(f"--{name}: {colour};" for name, colour in LOOK.items())
    return Template(read("web/page.html")).substitute(
        title=html.escape(title), colours=colours, style=read("web/page.css"), body=body
    )


def picture(content: bytes, description: str, kind: str = "png") -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{html.escape(description)}" style="max-width:100%">'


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


def read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _three() -> str:
    return _zipped(read("vendor/three.min.js").encode())
