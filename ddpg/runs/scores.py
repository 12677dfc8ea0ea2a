"""A run's record, one row an episode, and the rule that says when the task is solved."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import UserError

WINDOW = 100


class Episode(NamedTuple):
    episode: int  # counted from 1
    score: float  # the mean over arms of their summed rewards
    seconds: float  # of training, up to the end of this episode
    lowest: float  # the worst arm's score
    highest: float
    critic_loss: float  # NaN if there was no update
    actor_loss: float
    estimate: float  # the discounted return that the critic expected, at sampled steps
    earned: float  # the discounted return that followed those steps


def window_means(scores: Sequence[float]) -> np.ndarray:
    """The mean of episodes 1-100, 2-101 and so on. Fewer than 100 episodes have none."""
    return sliding_window_view(scores, WINDOW).mean(1) if len(scores) >= WINDOW else np.empty(0)


def first_at(scores: Iterable[float], target: float) -> int | None:
    """The first episode that reaches a score."""
    return next((number for number, score in enumerate(scores, 1) if score >= target), None)


def solved_at(scores: Sequence[float], target: float) -> int | None:
    """The last episode of the first whole window whose mean reaches the target."""
    start = first_at(window_means(scores), target)
    return start and start + WINDOW - 1


def verdict(scores: Sequence[float], target: float) -> str:
    end = solved_at(scores, target)
    if end:
        mean = np.mean(scores[end - WINDOW : end])
        return f"Solved at episode {end}: episodes {end - WINDOW + 1}–{end} average {mean:.2f}"
    if len(scores) < WINDOW:
        return (
            f"Not solved yet: the rule needs {WINDOW} whole episodes, and there are {len(scores)}"
        )
    return f"Not solved: the best {WINDOW}-episode mean is {window_means(scores).max():.2f}"


def read_scores(path: Path) -> list[Episode]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            return [
                Episode(int(row["episode"]), *(float(row[name]) for name in Episode._fields[1:]))
                for row in csv.DictReader(file)
            ]
        except (KeyError, TypeError, ValueError):
            columns = ", ".join(Episode._fields)
            raise UserError(f"{path} is damaged: it needs numbers under {columns}") from None
