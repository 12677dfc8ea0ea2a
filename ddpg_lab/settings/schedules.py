"""How learning rates, noise and the number of updates change from episode to episode."""

from typing import NamedTuple

from .schema import TrainerParams


class Pace(NamedTuple):
    """The schedules at one episode. A learner obeys them and never changes them."""

    lr_scale: float = 1.0
    noise_scale: float = 1.0
    updates_per_step: float = 1.0


def pace(params: TrainerParams, number: int, last_score: float | None = None) -> Pace:
    """The schedules at an episode. They ignore the run's length, so a run can be extended."""
    resting = rests(params, number, last_score)
    return Pace(
        lr_scale=max(params.lr_decay ** (number - 1), params.lr_floor),
        noise_scale=max(params.noise_decay ** (number - 1), params.noise_floor),
        updates_per_step=params.updates_per_step * (params.late_updates if resting else 1),
    )


def rests(params: TrainerParams, number: int, last_score: float | None) -> bool:
    """A few updates hold a task that is learned. All of them return when the score falls."""
    if params.late_after is not None:
        return number > params.late_after
    return params.rest_at is not None and last_score is not None and last_score >= params.rest_at
