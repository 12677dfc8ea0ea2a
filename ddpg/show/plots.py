"""Plots. They avoid pyplot, so they need no display and leave the user's settings alone."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from ..noise import GaussianNoise
from ..runs.run import Run
from ..runs.scores import WINDOW, solved_at, window_means

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
BLUE, RED, GREEN = COLOURS[:3]


class Plot(Figure):
    """A figure that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        return to_png(self)


def to_png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=100)
    return data.getvalue()


def panels(count: int = 1, height: float = 4.0, xlabel: str = "episode") -> tuple[Plot, list[Any]]:
    figure = Plot(figsize=(9, height), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.set_xlabel(xlabel)
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    return figure, row


def plain(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def column(run: Run, name: str) -> np.ndarray:
    return np.array([getattr(episode, name) for episode in run.history])


def score_curve(run: Run) -> Plot:
    """Each episode's score, its spread over arms, and when the task was solved."""
    figure, (axes,) = panels()
    episodes, scores = column(run, "episode"), run.scores
    target = run.settings.trainer_params.solved_score
    lowest, highest = column(run, "lowest"), column(run, "highest")
    if (lowest < highest).any():
        axes.fill_between(episodes, lowest, highest, alpha=0.2, lw=0, label="worst to best arm")
    axes.plot(episodes, scores, ".-", color=BLUE, ms=4, label="score (mean over arms)")
    so_far = np.cumsum(scores[:WINDOW]) / episodes[:WINDOW]
    axes.plot(episodes[:WINDOW], so_far, ":", color=RED, label="mean so far")
    if len(scores) >= WINDOW:
        means = window_means(scores)
        axes.plot(episodes[WINDOW - 1 :], means, "o-", color=RED, ms=3, label="100-episode mean")
    axes.axhline(target, color="black", ls="--", lw=1, label=f"target, {target:g}")
    if end := solved_at(scores, target):
        start = end - WINDOW + 1
        axes.axvspan(start, end, color=GREEN, alpha=0.06, lw=0, label=f"episodes {start}–{end}")
        axes.axvline(end, color=GREEN, label=f"solved at episode {end}")
    axes.set(ylabel="score", title=plain(f"Training score, with exploration: {run.environment}"))
    axes.legend(loc="lower right", bbox_to_anchor=(0.94, 0.02))
    return figure


def diagnostics(run: Run) -> Plot:
    """The two losses, and the critic's estimate against the return really earned."""
    figure, (critic, actor, value) = panels(3, height=3.2)
    episodes = column(run, "episode")
    critic.plot(episodes, column(run, "critic_loss"), ".-", ms=3)
    critic.set(title="Critic loss", yscale="log")
    actor.plot(episodes, column(run, "actor_loss"), ".-", ms=3)
    actor.set(title="Actor loss")
    value.plot(episodes, column(run, "estimate"), ".-", ms=3, label="critic's estimate")
    value.plot(episodes, column(run, "earned"), "--", label="really earned")
    value.set(title="Discounted return")
    value.legend()
    figure.suptitle(plain(f"Environment: {run.environment}"), fontsize="medium")
    return figure


def noise_traces(noises: Mapping[str, GaussianNoise], steps: int = 300) -> Plot:
    """What each process adds to one torque of two arms."""
    figure, row = panels(len(noises), height=2.8, xlabel="step")
    for axes, (name, noise) in zip(row, noises.items(), strict=True):
        noise.reset(seed=0)
        axes.plot([noise.sample()[:2, 0] for _ in range(steps)], lw=0.8)
        axes.set_title(plain(name))
        axes.sharey(row[0])
    row[0].set_ylabel("noise")
    return figure


def curves(named: Mapping[str, Sequence[float]], title: str, target: float = 30.0) -> Plot:
    """Several score curves on one chart."""
    figure, (axes,) = panels()
    for name, scores in named.items():
        axes.plot(range(1, len(scores) + 1), scores, label=plain(name))
    axes.axhline(target, color="black", ls="--", lw=1)
    axes.set(ylabel="score", title=plain(title))
    axes.legend(loc="lower right")
    return figure


def bands(
    variants: Mapping[str, Sequence[tuple[list[float], list[float]]]],
    title: str,
    target: float = 30.0,
) -> Plot:
    """From each run's (scores, seconds): the mean over seeds, in a band from worst to best."""
    figure, (by_episode, by_time) = panels(2, height=4.2)
    for index, (name, runs) in enumerate(variants.items()):
        length = min(len(scores) for scores, _ in runs)
        scores = np.array([scores[:length] for scores, _ in runs])
        seconds = np.mean([seconds[:length] for _, seconds in runs], 0)
        style = ("-", "--", ":")[index // len(COLOURS) % 3]
        for axes, x in ((by_episode, np.arange(1, length + 1)), (by_time, seconds)):
            (line,) = axes.plot(x, scores.mean(0), style, label=plain(name))
            axes.fill_between(
                x, scores.min(0), scores.max(0), color=line.get_color(), alpha=0.12, lw=0
            )
    for axes in (by_episode, by_time):
        axes.axhline(target, color="black", ls="--", lw=1)
    by_episode.set_ylabel("training score")
    by_time.set(xlabel="seconds of training", xscale="log")
    by_time.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    by_time.xaxis.set_major_formatter("{x:g}")
    by_time.minorticks_off()
    if variants:
        figure.legend(*by_episode.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(plain(title))
    return figure
