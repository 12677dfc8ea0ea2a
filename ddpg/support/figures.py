"""What all plots share. They avoid pyplot, so they need no display and change no setting."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any, Final

from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
BLUE, RED, GREEN = COLOURS[:3]
DASHES = ["-", "--", ":", "-."]
MAX_CURVES = len(COLOURS) * len(DASHES)
WIDTH = 9.0  # inches
LETTERS = 118  # in a line of the legend

# Dark on white paper of its own, which reads in a light or a dark notebook, whatever the style.
on_paper = style.context("default")


class Plot(Figure):
    """A figure that shows itself in a notebook."""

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
    """Text in lines that fit, which Matplotlib will not read as mathematics."""
    lines = (textwrap.fill(line, width) for line in text.splitlines())
    return "\n".join(lines).replace("$", r"\$")


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Below the plot, where it covers nothing. The figure grows to hold it."""
    if entries:
        columns = max(1, min(4, LETTERS // (max(map(len, entries)) + 8)))
        labels = [plain(name, LETTERS - 14) for name in entries]
        place: Final = "outside lower center"
        figure.legend(list(entries.values()), labels, loc=place, ncols=columns, frameon=False)
        rows = -(-len(entries) // columns) + sum(label.count("\n") for label in labels)
        figure.set_figheight(figure.get_figheight() + 0.22 * rows)
