"""From steps of all arms to transitions, each with the rewards of up to n steps."""

from collections import deque

import numpy as np

from .episodes import Step


class Transitions:
    """Makes rows of: state, action, discounted rewards, the discount on the rest, next state."""

    def __init__(self, gamma: float, n_step: int) -> None:
        self.gamma, self.n_step = gamma, n_step
        self.recent: deque[Step] = deque()

    def add(self, step: Step) -> list[np.ndarray]:
        """The block of rows that this step completes, if it completes one."""
        self.recent.append(step)
        return [self._oldest()] if len(self.recent) == self.n_step else []

    def flush(self) -> list[np.ndarray]:
        """The last steps before a reset, with the rewards that they have."""
        return [self._oldest() for _ in range(len(self.recent))]

    def _oldest(self) -> np.ndarray:
        first = self.recent.popleft()
        rewards, next_states = first.rewards, first.next_states
        discounts, going = self.gamma * ~first.terminated, ~first.ended
        for step in self.recent:  # each arm stops at its own episode's end
            going = going & step.usable
            rewards = rewards + going * discounts * step.rewards
            discounts = np.where(going, discounts * self.gamma * ~step.terminated, discounts)
            next_states = np.where(going[:, None], step.next_states, next_states)
            going = going & ~step.ended
        parts = first.states, first.actions, rewards[:, None], discounts[:, None], next_states
        return np.concatenate(parts, axis=1, dtype=np.float32)[first.usable]
