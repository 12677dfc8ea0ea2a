"""Relabelled goals, after hindsight replay (Andrychowicz et al., 2017), for the Reacher."""

import numpy as np

from ..agent import Agent
from ..buffer import Batch
from ..envs.reacher.relabelling import bearing, give_goals, hands
from ..envs.task import Task
from ..settings.schema import Settings


class Relabelled(Agent):
    """Replays a share of each batch as if its goals had been near the hands."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.goals = settings.env_params

    def learn(self, sample: Batch[np.ndarray]) -> None:
        super().learn(self.relabelled(sample))

    def relabelled(self, sample: Batch[np.ndarray]) -> Batch[np.ndarray]:
        """Changes the sample, which is a copy of what the buffer holds."""
        p, count = self.params, round(self.params.relabel * len(sample.states))
        states, next_states = sample.states[:count], sample.next_states[:count]
        angles = bearing(hands(states)) + self.rng.normal(0, np.radians(p.relabel_spread), count)
        speeds = self.rng.uniform(-1, 1, count) * self.goals.goal_speed
        size = self.goals.goal_size
        sample.rewards[:count] = give_goals(states, next_states, angles, speeds, size)
        return sample
