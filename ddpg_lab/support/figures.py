"""What all plots share. They avoid pyplot, so they need no display and change no setting."""

import io
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, Final
from unicodedata import east_asian_width

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
BLUE, RED, GREEN = COLOURS[:3]
DASHES = ["-", "--", ":", "-."]
MAX_CURVES = len(COLOURS) * len(DASHES)
FONT = "DejaVu Sans"  # which comes with Matplotlib
WIDTH = 9.0  # inches
LETTERS = 118  # in a line of the legend

# Dark on white paper of its own, which reads in a light or a dark notebook, whatever the style.
on_paper = style.context("default")


class Plot(Figure):
    """A figure that shows itself in a notebook, and borrows fonts for letters that ours lacks."""

    def draw(self, renderer: Any) -> None:
        for text in self.findobj(Text):
            others = (_family_with(letter) for letter in text.get_text() if not letter.isascii())
            text.set_fontfamily(
                list(dict.fromkeys([*text.get_fontfamily(), *filter(None, others)]))
            )
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return to_png(self)


@on_paper
def to_png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=100)
    return data.getvalue()


def panels(count: int = 1, height: float = 4.0, xlabel: str = "episode") -> tuple[Plot, list[Any]]:
    figure = Plot(figsize=(WIDTH, height), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.set_xlabel(xlabel)
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        ticks = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        axes.xaxis.set_major_locator(ticks)
    return figure, row


def line_style(index: int, points: int) -> dict[str, Any]:
    """Each of `MAX_CURVES` lines looks different, and a single point shows."""
    dashes, colour = divmod(index % MAX_CURVES, len(COLOURS))
    return {"color": COLOURS[colour], "ls": DASHES[dashes], "marker": "o" if points == 1 else None}


def plain(text: str, width: int = 90) -> str:
    """Text in lines that fit, which Matplotlib will not read as mathematics.

    A letter that no installed font has is spelt by its code, so that names stay apart.
    """
    text = "".join(c if c.isascii() or _family_with(c) else ascii(c)[1:-1] for c in text)
    lines = (textwrap.fill(line, width) for line in text.splitlines())
    return "\n".join(lines).replace("$", r"\$")


def _width(text: str) -> int:
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


@cache
def _family_with(letter: str) -> str | None:
    """Our font if it can draw a letter, or else another that is installed and can."""
    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != FONT, font.name)):
        boxes = "lastresort" in font.name.replace(" ", "").lower()  # it has one for every letter
        with suppress(OSError, RuntimeError):  # Matplotlib's list may be out of date
            if not boxes and get_font(font.fname).get_char_index(ord(letter)):
                return font.name
    return None


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the plot, where it covers nothing. The figure grows to hold it."""
    if entries:
        labels = [plain(name, LETTERS - 14) for name in entries]
        columns = max(1, min(4, LETTERS // (max(map(_width, labels)) + 8)))
        place: Final = "outside lower center"
        figure.legend(list(entries.values()), labels, loc=place, ncols=columns, frameon=False)
        rows = -(-len(entries) // columns) + sum(label.count("\n") for label in labels)
        figure.set_figheight(figure.get_figheight() + 0.22 * rows)
