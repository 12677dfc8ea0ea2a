"""The plots of runs and studies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import AutoLocator, LogLocator

from ..noise import GaussianNoise
from ..runs.curve import column, score_curve
from ..runs.origin import learner_name
from ..runs.run import Run
from ..support.figures import MAX_CURVES, Plot, legend, line_style, on_paper, panels, plain

__all__ = ["bands", "curves", "diagnostics", "noise_traces", "score_curve"]


@on_paper
def diagnostics(run: Run) -> Plot:
    """The two losses, and the critic's estimate against the return really earned."""
    figure, (critic, actor, value) = panels(3, height=3.2)
    episodes = column(run, "episode")
    for axes, name in ((critic, "critic"), (actor, "actor")):
        losses = column(run, f"{name}_loss")
        axes.plot(episodes, losses, ".-", ms=3)
        axes.set_title(f"{name.title()} loss")
        if np.isnan(losses).all():
            axes.text(0.5, 0.5, "no update was made", ha="center", transform=axes.transAxes)
            axes.set(xticks=[], yticks=[])
        elif name == "critic" and np.nanmin(losses) > 0:
            axes.set_yscale("log")
    shown = {}
    (shown["the critic's estimate"],) = value.plot(episodes, column(run, "estimate"), ".-", ms=3)
    (shown["really earned"],) = value.plot(episodes, column(run, "earned"), ".--", ms=3)
    value.set_title("Discounted return")
    figure.legend(list(shown.values()), shown, loc="outside lower right", ncols=2, frameon=False)
    figure.suptitle(plain(f"{learner_name(run)}; {run.environment}"), fontsize="medium")
    return figure


@on_paper
def noise_traces(noises: Mapping[str, GaussianNoise], steps: int = 300) -> Plot:
    """What each process adds to one torque of two arms."""
    figure, row = panels(len(noises), height=2.8, xlabel="step")
    for axes, (name, noise) in zip(row, noises.items(), strict=True):
        noise.reset(seed=0)
        axes.plot([noise.sample()[:2, 0] for _ in range(steps)], lw=0.8)
        axes.set_title(plain(name, 90 // len(noises)))
        axes.sharey(row[0])
    row[0].set_ylabel("noise")
    return figure


@on_paper
def curves(
    named: Mapping[str, Sequence[float]],
    title: str,
    target: float | None = 30.0,
    steps: Mapping[str, Sequence[int]] | None = None,
) -> Plot:
    """Several score curves on one chart: by episode, or by the `steps` of each."""
    figure, (axes,) = panels(xlabel="steps" if steps else "episode")
    shown: dict[str, Any] = {}
    for index, (name, scores) in enumerate(named.items()):
        x = steps[name] if steps else range(1, len(scores) + 1)
        (shown[name],) = axes.plot(x, scores, **line_style(index, len(scores)))
    if target is not None:
        shown[f"target, {target:g}"] = axes.axhline(target, color="black", ls="--", lw=1)
    axes.set(ylabel="score", title=plain(title))
    legend(figure, shown)
    return figure


@on_paper
def bands(
    variants: Mapping[str, Sequence[tuple[list[float], list[float]]]],
    title: str,
    target: float | None = 30.0,
) -> Plot:
    """From each run's (scores, seconds): the mean over seeds, in a band from worst to best."""
    figure, (by_episode, by_time) = panels(2, height=4.0)
    if len(variants) > MAX_CURVES:
        title += f"\nThe first {MAX_CURVES} of {len(variants)} variants; the table has all"
    shown: dict[str, Any] = {}
    for index, (name, runs) in enumerate(list(variants.items())[:MAX_CURVES]):
        length = min(len(scores) for scores, _ in runs)
        scores = np.array([scores[:length] for scores, _ in runs])
        seconds = np.mean([seconds[:length] for _, seconds in runs], 0)
        style = line_style(index, length)
        band = {"color": style["color"], "alpha": min(0.12, 0.8 / len(variants)), "lw": 0}
        for axes, x in ((by_episode, np.arange(1, length + 1)), (by_time, seconds)):
            (shown[name],) = axes.plot(x, scores.mean(0), **style)
            axes.fill_between(x, scores.min(0), scores.max(0), **band)
    for axes in (by_episode, by_time) if target is not None else ():
        axes.axhline(target, color="black", ls="--", lw=1)
    by_episode.set_ylabel("training score")
    by_time.set_xlabel("seconds of training")
    if by_time.dataLim.xmax > 10 * by_time.dataLim.xmin:
        by_time.set_xscale("log")
        by_time.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        by_time.xaxis.set_major_formatter("{x:g}")
        by_time.minorticks_off()
    else:
        by_time.xaxis.set_major_locator(AutoLocator())
    legend(figure, shown)
    figure.suptitle(plain(title))
    return figure
