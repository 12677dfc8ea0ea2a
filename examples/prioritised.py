"""Prioritised replay (Schaul et al., 2016).

ddpg train --learner examples/prioritised.py:Prioritised
"""

from typing import Any

import numpy as np
from torch import Tensor

from ddpg.agent import Agent
from ddpg.buffer import Batch, ReplayBuffer

BLOCK = 256
FLOOR = 1e-3  # so that every transition has a chance


class PriorityBuffer(ReplayBuffer):
    """Draws each row in proportion to its priority: first a block of rows, then a row in it."""

    def __init__(self, capacity: int, *sizes: int) -> None:
        super().__init__(capacity, *sizes)
        self.priorities = np.zeros((-(-capacity // BLOCK), BLOCK))
        self.totals, self.highest = np.zeros(len(self.priorities)), 1.0

    def prioritise(self, places: np.ndarray, priorities: np.ndarray | float) -> None:
        self.priorities.flat[places] = priorities
        blocks = np.unique(places // BLOCK)
        self.totals[blocks] = self.priorities[blocks].sum(1)
        self.highest = float(np.max(priorities, initial=self.highest))

    def store(self, rows: np.ndarray) -> np.ndarray:
        places = super().store(rows)
        self.prioritise(places, self.highest)  # what is new is soon replayed
        return places

    def choose(self, size: int) -> np.ndarray:
        blocks = self.rng.choice(len(self.totals), size, p=self.totals / self.totals.sum())
        running = self.priorities[blocks].cumsum(1)
        rows = (running <= self.rng.random((size, 1)) * running[:, -1:]).sum(1)
        self.chosen = blocks * BLOCK + rows
        return self.chosen


class Prioritised(Agent):
    """Replays a transition more often the larger its last error was, and weighs it less for it."""

    def __init__(self, *args: Any, alpha: float = 0.6, beta: float = 0.4) -> None:
        super().__init__(*args)
        self.alpha = alpha  # 0 draws uniformly, and 1 in proportion to the error
        self.beta = beta  # 1 undoes all the bias of that

    def make_buffer(self) -> ReplayBuffer:
        return super().make_buffer(PriorityBuffer)

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        errors, places = self.td_error(batch), self.buffer.chosen
        weights = self.buffer.priorities.flat[places] ** -self.beta
        surprise = errors.detach().abs().cpu().numpy() + FLOOR
        self.buffer.prioritise(places, surprise**self.alpha)
        return (self.tensor(weights / weights.max()) * errors.square()).mean()
