"""From steps of all arms to transitions, each with the rewards of up to n steps."""

from collections import deque

import numpy as np

from .episodes import Step

Parts = list[np.ndarray]


class Transitions:
    """Makes: states, actions, discounted rewards, later states, terminated, and steps between."""

    def __init__(self, gamma: float, n_step: int) -> None:
        self.gamma, self.n_step = gamma, n_step
        self.recent: deque[Step] = deque()

    def add(self, step: Step) -> list[Parts]:
        """The transitions that this step completes, if it completes any."""
        self.recent.append(step)
        return [self._oldest()] if len(self.recent) == self.n_step else []

    def flush(self) -> list[Parts]:
        """The last steps before a reset, with the rewards that they have."""
        return [self._oldest() for _ in range(len(self.recent))]

    def _oldest(self) -> Parts:
        first = self.recent.popleft()
        rewards, next_states, terminated = first.rewards, first.next_states, first.terminated
        steps, going = np.ones(len(rewards)), ~first.ended
        for step in self.recent:  # each arm stops at its own episode's end
            going = going & step.usable
            rewards = rewards + going * self.gamma**steps * step.rewards
            next_states = np.where(going[:, None], step.next_states, next_states)
            terminated = terminated | (going & step.terminated)
            steps = steps + going
            going = going & ~step.ended
        parts = [first.states, first.actions, rewards, next_states, terminated, steps]
        return parts if first.usable.all() else [part[first.usable] for part in parts]
