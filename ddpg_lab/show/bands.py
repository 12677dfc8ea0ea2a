"""Several score curves at once: on one chart, or past six of them, each in a panel of its own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import AutoLocator, EngFormatter, MaxNLocator

from ..support.figures import (
    BLUE,
    MAX_CURVES,
    WIDTH,
    Plot,
    legend,
    line_style,
    on_paper,
    panels,
    plain,
)

ON_ONE_CHART, COLUMNS = 6, 4
GREY = "#999999"


class Band(NamedTuple):
    """The scores of one or more runs, at the same places."""

    x: np.ndarray
    scores: np.ndarray  # a row for each run


@on_paper
def bands(named: Mapping[str, Band], title: str, target: float | None, xlabel: str) -> Plot:
    """Each mean, in a band from the worst run to the best."""
    if len(named) > ON_ONE_CHART:
        return _small_multiples(named, title, target, xlabel)
    figure, (axes,) = panels(1, xlabel=xlabel)
    shown: dict[str, Any] = {}
    for index, (name, band) in enumerate(named.items()):
        shown[name] = _draw(axes, band.x, band.scores, line_style(index, len(band.x)))
    if target is not None:
        shown[f"target, {target:g}"] = axes.axhline(target, color="black", ls="--", lw=1)
    axes.set_ylabel("training score")
    if xlabel == "seconds":  # which need not be whole
        axes.xaxis.set_major_locator(AutoLocator())
    else:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend(figure, shown)
    figure.suptitle(plain(title))
    return figure


def _small_multiples(
    named: Mapping[str, Band], title: str, target: float | None, xlabel: str
) -> Plot:
    """The first curve lies in grey behind each of the others."""
    if len(named) > MAX_CURVES + 1:
        title += f"\nThe first {MAX_CURVES + 1} of {len(named)}; the table has all"
    (base_name, base), *others = list(named.items())[: MAX_CURVES + 1]
    rows = -(-len(others) // COLUMNS)
    figure = Plot(figsize=(WIDTH, 0.9 + 1.9 * rows), layout="constrained")
    grid = figure.subplots(rows, COLUMNS, sharex=True, sharey=True, squeeze=False).ravel()
    shown: dict[str, Any] = {}
    for axes, (name, band) in zip(grid, others, strict=False):
        shown[base_name] = _draw(
            axes, base.x, base.scores, line_style(0, len(base.x)) | {"color": GREY}
        )
        own = line_style(0, len(band.x)) | {"color": BLUE}
        shown["the one in the panel's title"] = _draw(axes, band.x, band.scores, own)
        if target is not None:
            shown[f"target, {target:g}"] = axes.axhline(target, color="black", ls="--", lw=1)
        axes.set_title(plain(name, 26), fontsize="medium")
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.25)
    for axes in grid[: len(others)][-COLUMNS:]:
        axes.set_xlabel(xlabel)
        axes.tick_params(labelbottom=True)
    for axes in grid[len(others) :]:
        axes.remove()
    figure.supylabel("training score", fontsize="medium")
    legend(figure, shown)
    figure.suptitle(plain(title))
    return figure


def _draw(axes: Any, x: np.ndarray, scores: np.ndarray, style: dict[str, Any]) -> Any:
    axes.fill_between(x, scores.min(0), scores.max(0), color=style["color"], alpha=0.15, lw=0)
    return axes.plot(x, scores.mean(0), **style)[0]
