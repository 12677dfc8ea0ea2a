"""A run's score curve, which is saved in its folder."""

from typing import Any

import numpy as np

from ..errors import UserError
from ..support.figures import BLUE, GREEN, RED, Plot, legend, on_paper, panels, plain
from .origin import learner_name
from .run import Run
from .scores import WINDOW, solved_at, window_means

AXES = ("episode", "steps")


def column(run: Run, name: str) -> np.ndarray:
    return np.array([getattr(episode, name) for episode in run.history])


def axis(run: Run, by: str) -> np.ndarray:
    """Where each episode ends: its number, or the steps so far."""
    if by not in AXES:
        raise UserError(f"A curve is drawn by {' or '.join(map(repr, AXES))}, not by {by!r}")
    if by == "steps" and run.history and run.history[0].steps is None:
        raise UserError(f"{run.folder} was begun by a release that counted no steps")
    return column(run, by)


def explores(run: Run) -> bool:
    """Whether we know that it did."""
    if run.own_hyperparameters is not None:
        return False
    params = run.settings.agent_params
    quiet = params.noise == "none" or not params.noise_sigma
    return params.algorithm == "ppo" or not quiet


@on_paper
def score_curve(run: Run, whose: str = "", by: str = "episode") -> Plot:
    """Each episode's score, its spread over arms, and when the task was solved."""
    figure, (axes,) = panels(height=3.8, xlabel=by)
    episodes, scores = axis(run, by), run.scores
    lowest, highest = column(run, "lowest"), column(run, "highest")
    copy = "copy" if run.settings.env_params.gym_id else "arm"
    shown: dict[str, Any] = {}
    several = (lowest < highest).any()
    (shown["mean score" if several else "score"],) = axes.plot(episodes, scores, ".-", c=BLUE, ms=4)
    if several:
        band = axes.fill_between(episodes, lowest, highest, color=BLUE, alpha=0.2, lw=0)
        shown[f"worst to best {copy}"] = band
    so_far = np.cumsum(scores[:WINDOW]) / column(run, "episode")[:WINDOW]
    (shown["mean so far"],) = axes.plot(episodes[:WINDOW], so_far, ":", c=RED)
    if len(scores) >= WINDOW:
        means = window_means(scores)
        (shown["100-episode mean"],) = axes.plot(episodes[WINDOW - 1 :], means, "o-", c=RED, ms=3)
    if run.target is not None:
        shown[f"target, {run.target:g}"] = axes.axhline(run.target, c="black", ls="--", lw=1)
    if end := solved_at(scores, run.target):
        start = end - WINDOW + 1
        span = episodes[start - 1], episodes[end - 1]
        shown[f"episodes {start}–{end}"] = axes.axvspan(*span, color=GREEN, alpha=0.08, lw=0)
        shown[f"solved at episode {end}"] = axes.axvline(span[1], c=GREEN)
    what = "training score, with exploration" if explores(run) else "training score"
    axes.set(ylabel="score", title=plain(f"{whose}{learner_name(run)}: {what}; {run.environment}"))
    legend(figure, shown)
    return figure
