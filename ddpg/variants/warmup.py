"""A start of random actions, which fills the buffer with varied steps before any update."""

import numpy as np

from ..agent import Agent


class WarmUp(Agent):
    """Acts at random, and only remembers, for the first `warmup_steps`."""

    def act(self, states: np.ndarray) -> np.ndarray:
        if self.steps < self.params.warmup_steps:
            return self.rng.uniform(-1, 1, (len(states), self.task.action_size))
        return super().act(states)

    def updates_due(self) -> int:
        return super().updates_due() if self.steps > self.params.warmup_steps else 0
