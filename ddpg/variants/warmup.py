"""A start of random actions, which fills the buffer with varied steps."""

import numpy as np

from ..agent import Agent


class WarmUp(Agent):
    """Acts at random for the first `warmup_steps`. It learns meanwhile if `warmup_updates`."""

    def act(self, states: np.ndarray) -> np.ndarray:
        if self.steps < self.params.warmup_steps:
            return self.rng.uniform(-1, 1, (len(states), self.task.action_size))
        return super().act(states)

    def updates_due(self) -> int:
        learns = self.params.warmup_updates or self.steps > self.params.warmup_steps
        return super().updates_due() if learns else 0
