"""Replay: a ring of transitions, in which the newest replaces the oldest."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch

from .envs.episodes import Step
from .envs.returns import Transitions

Array = TypeVar("Array", np.ndarray, torch.Tensor)


class Batch(NamedTuple, Generic[Array]):
    """Transitions whose target is `rewards + discounts * Q(next_states)`."""

    states: Array
    actions: Array
    rewards: Array  # with n-step returns, the discounted sum of n rewards
    discounts: Array  # gamma, or its nth power; 0 if the task itself ended
    next_states: Array


class ReplayBuffer:
    """Keeps the newest `capacity` transitions of all arms, and samples them uniformly."""

    def __init__(
        self, capacity: int, state_size: int, action_size: int, gamma: float, n_step: int = 1
    ) -> None:
        self.rows = np.zeros((capacity, 2 * state_size + action_size + 2), np.float32)
        self.state_size, self.added = state_size, 0
        self.transitions = Transitions(gamma, n_step)
        self.rng = np.random.default_rng(0)

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add(self, step: Step) -> None:
        for rows in self.transitions.add(step):
            self.store(rows)

    def flush(self) -> None:
        """The episode is over: store the transitions that still wait for rewards."""
        for rows in self.transitions.flush():
            self.store(rows)

    def store(self, rows: np.ndarray) -> np.ndarray:
        """Write over the oldest rows, and return their places."""
        places = np.arange(self.added, self.added + len(rows)) % len(self.rows)
        self.rows[places] = rows
        self.added += len(rows)
        return places

    def choose(self, size: int) -> np.ndarray:
        """The places of a batch."""
        return self.rng.integers(len(self), size=size)

    def sample(self, size: int) -> Batch[np.ndarray]:
        return self.columns(self.rows.take(self.choose(size), axis=0))

    def columns(self, rows: np.ndarray) -> Batch[np.ndarray]:
        n = self.state_size
        return Batch(
            rows[:, :n], rows[:, n : -n - 2], rows[:, -n - 2], rows[:, -n - 1], rows[:, -n:]
        )
