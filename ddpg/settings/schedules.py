"""How learning rates, noise and the number of updates change from episode to episode."""

from typing import NamedTuple

from .schema import TrainerParams


class Pace(NamedTuple):
    """The schedules at one episode. A learner obeys them and never changes them."""

    lr_scale: float = 1.0
    noise_scale: float = 1.0
    updates_per_step: float = 1.0

    def updates_at(self, step: int) -> int:
        """At a rate of 0.1, every tenth step has one update."""
        return int(step * self.updates_per_step) - int((step - 1) * self.updates_per_step)


def pace(params: TrainerParams, number: int) -> Pace:
    """The schedules at an episode. They ignore the run's length, so a run can be extended."""
    late = number > params.late_after
    return Pace(
        lr_scale=max(params.lr_decay ** (number - 1), params.lr_floor),
        noise_scale=max(params.noise_decay ** (number - 1), params.noise_floor),
        updates_per_step=params.updates_per_step * (params.late_updates if late else 1),
    )
