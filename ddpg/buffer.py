"""Replay: a ring of transitions, in which the newest replaces the oldest."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch

from .envs.episodes import Step
from .envs.returns import Transitions
from .support.sources import watch

Array = TypeVar("Array", np.ndarray, torch.Tensor)


class Batch(NamedTuple, Generic[Array]):
    """Transitions whose target is `rewards + discounts * Q(next_states)`."""

    states: Array
    actions: Array
    rewards: Array
    discounts: Array  # gamma, or 0 if the task itself ended
    next_states: Array


class ReplayBuffer:
    """Keeps the newest `capacity` transitions of all arms, and samples them uniformly."""

    def __init__(
        self, capacity: int, state_size: int, action_size: int, gamma: float, n_step: int = 1
    ) -> None:
        # A row is one transition: the five parts of a `Batch`, side by side.
        self.rows = np.zeros((capacity, state_size + action_size + 1 + 1 + state_size), np.float32)
        self.state_size, self.action_size, self.gamma = state_size, action_size, gamma
        self.added = 0
        self.rng = np.random.default_rng(0)
        self.transitions = Transitions(gamma, n_step)

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    def add_transitions(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_states: np.ndarray,
        terminated: np.ndarray,
        steps: np.ndarray | int = 1,  # from a state to its next state
    ) -> None:
        """Remember a transition of each arm."""
        # The mask: nothing can be earned after a real ending. A time limit is not one.
        goes_on = np.logical_not(terminated)
        discounts = self.gamma**steps * goes_on
        parts = Batch(states, actions, rewards, discounts, next_states)
        self.store(np.column_stack(parts).astype(np.float32))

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

    def columns(self, rows: Array) -> Batch[Array]:
        """Rows, cut back into their five parts."""
        reward = self.state_size + self.action_size  # its column
        return Batch(
            states=rows[:, : self.state_size],
            actions=rows[:, self.state_size : reward],
            rewards=rows[:, reward],
            discounts=rows[:, reward + 1],
            next_states=rows[:, reward + 2 :],
        )

    def add(self, step: Step) -> None:
        """`add_transitions`, for a step as the training loop gives it.

        On the way, a row that crosses a reset is dropped. With `n_step` above 1, a step also
        waits there for the rewards that follow it.
        """
        for parts in self.transitions.add(step):
            self.add_transitions(*parts)

    def flush(self) -> None:
        """The episode is over: store any transitions that still wait for rewards."""
        for parts in self.transitions.flush():
            self.add_transitions(*parts)


watch(__name__)  # so that a run can say whether you edited this file
