"""D4PG's distributional critic (Barth-Maron et al., 2018).

ddpg train --learner examples/d4pg.py:D4PG
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ddpg.agent import Agent
from ddpg.buffer import Batch


class D4PG(Agent):
    """The critic gives a probability to each of a row of returns. The actor raises their mean."""

    def __init__(
        self, *args: Any, atoms: int = 51, lowest: float = 0.0, highest: float = 0.5
    ) -> None:
        """`lowest` and `highest` bound the discounted return: 0.04 / (1 - 0.92) on the Reacher."""
        self.atoms, self.lowest, self.highest = atoms, lowest, highest
        super().__init__(*args)

    def make_critic(self) -> nn.Module:
        return super().make_critic(outputs=self.atoms)

    @property
    def returns(self) -> Tensor:
        row = torch.linspace(self.lowest, self.highest, self.atoms)
        return self.params.reward_scale * row.to(self.device)

    def value(self, states: Tensor, actions: Tensor) -> Tensor:
        return self.critic(states, actions).softmax(-1) @ self.returns

    @torch.no_grad()
    def target(self, batch: Batch[Tensor]) -> Tensor:
        """Each return z moves to r + γ z, and shares its probability between the two nearest."""
        z, chances = self.returns, self.next_value(batch.next_states).softmax(-1)
        moved = self.params.reward_scale * batch.rewards[:, None] + batch.discounts[:, None] * z
        place = ((moved - z[0]) / (z[1] - z[0])).clamp(0, len(z) - 1)
        nearness = 1 - (place[:, :, None] - torch.arange(len(z), device=self.device)).abs()
        return (chances[:, None] @ nearness.relu())[:, 0]

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        return cross_entropy(self.critic(batch.states, batch.actions), self.target(batch))
