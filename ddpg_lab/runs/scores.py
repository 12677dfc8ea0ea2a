"""A run's record, one row an episode, and the rule that says when the task is solved."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import UserError
from ..support.files import write_atomically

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
    steps: int | None = None  # transitions so far, over all arms; earlier releases did not count


def window_means(scores: Sequence[float]) -> np.ndarray:
    """The mean of episodes 1-100, 2-101 and so on. Fewer than 100 episodes have none."""
    return sliding_window_view(scores, WINDOW).mean(1) if len(scores) >= WINDOW else np.empty(0)


def first_at(scores: Iterable[float], target: float | None) -> int | None:
    """The first episode that reaches a score."""
    if target is None:
        return None
    return next((number for number, score in enumerate(scores, 1) if score >= target), None)


def solved_at(scores: Sequence[float], target: float | None) -> int | None:
    """The last episode of the first whole window whose mean reaches the target."""
    start = first_at(window_means(scores), target)
    return start and start + WINDOW - 1


def verdict(scores: Sequence[float], target: float | None) -> str:
    if target is None:
        last = f"Episode {len(scores)} scored {scores[-1]:.2f}" if scores else "No episode yet"
        return f"{last}; no score is set that counts as solved"
    if end := solved_at(scores, target):
        mean = np.mean(scores[end - WINDOW : end])
        return f"Solved at episode {end}: episodes {end - WINDOW + 1}–{end} average {mean:.2f}"
    if len(scores) < WINDOW:
        there = "is 1" if len(scores) == 1 else f"are {len(scores)}"
        return f"Not solved yet: the rule needs {WINDOW} whole episodes, and there {there}"
    return f"Not solved: the best {WINDOW}-episode mean is {window_means(scores).max():.2f}"


def write_history(path: Path, history: Sequence[Episode]) -> None:
    rows = (
        json.dumps([None if x is None or not math.isfinite(x) else x for x in row])
        for row in history
    )
    write_atomically(path, "[\n" + ",\n".join([json.dumps(Episode._fields), *rows]) + "\n]\n")


def read_history(path: Path) -> list[Episode]:
    try:
        _, *rows = json.loads(path.read_bytes())
        return [
            Episode._make([int(row[0]), *map(_number, row[1:9]), *(row[9:] or [None])])
            for row in rows
        ]
    except (TypeError, ValueError):
        raise UserError(f"{path} is damaged: copy it again, or delete it and resume") from None


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)
