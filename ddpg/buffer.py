"""Replay: a preallocated ring of n-step transitions."""

from collections import deque
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch

from .envs.episodes import Step

Array = TypeVar("Array", np.ndarray, torch.Tensor)


class Batch(NamedTuple, Generic[Array]):
    """Transitions whose target is `rewards + discounts * Q(next_states)`."""

    states: Array
    actions: Array
    rewards: Array  # the discounted sum of up to n rewards
    discounts: Array  # gamma to the power of their number; 0 if the task itself ended
    next_states: Array


class ReplayBuffer:
    """Keeps the newest `capacity` transitions of all arms, and samples them uniformly."""

    def __init__(
        self, capacity: int, state_size: int, action_size: int, gamma: float, n_step: int = 1
    ) -> None:
        self.rows = np.zeros((capacity, 2 * state_size + action_size + 2), np.float32)
        self.state_size, self.gamma, self.n_step = state_size, gamma, n_step
        self.added = 0
        self.recent: deque[Step] = deque()
        self.rng = np.random.default_rng(0)

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add(self, step: Step) -> None:
        self.recent.append(step)
        if len(self.recent) == self.n_step:
            self._store_oldest()

    def flush(self) -> None:
        """Store the last steps before a reset, with the rewards that they have."""
        while self.recent:
            self._store_oldest()

    def sample(self, size: int) -> Batch[np.ndarray]:
        return self.columns(self.rows.take(self.rng.integers(len(self), size=size), axis=0))

    def columns(self, rows: np.ndarray) -> Batch[np.ndarray]:
        n = self.state_size
        return Batch(
            rows[:, :n], rows[:, n : -n - 2], rows[:, -n - 2], rows[:, -n - 1], rows[:, -n:]
        )

    def _store_oldest(self) -> None:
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
        new = np.concatenate(parts, axis=1, dtype=np.float32)[first.usable]
        self.rows[np.arange(self.added, self.added + len(new)) % len(self.rows)] = new
        self.added += len(new)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": torch.from_numpy(self.rows[: len(self)]), "added": self.added}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.added = state["added"]
        self.rows[: len(self)] = state["rows"].numpy()
