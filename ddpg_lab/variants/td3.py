"""TD3 (Fujimoto et al., 2018): DDPG with a more cautious target. Its delay is `actor_every`."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ddpg.agent import Agent
from ddpg.buffer import Batch

SPREAD, LIMIT = 0.2, 0.5


class Twins(nn.ModuleList):
    """Two critics. Called plainly, the first one answers."""

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        return self[0](states, actions)

    def both(self, states: Tensor, actions: Tensor) -> Tensor:
        return torch.stack([critic(states, actions) for critic in self])


class TwinCritics(Agent):
    """Two critics learn one target, which takes the lower of their opinions."""

    defaults: ClassVar[dict[str, Any]] = {"twin_critics": True}
    critic: Twins
    target_critic: Twins

    def make_critic(self, *args: Any, **kwargs: Any) -> nn.Module:
        make = super().make_critic
        return Twins([make(*args, **kwargs), make(*args, **kwargs)])

    def next_value(self, next_states: Tensor) -> Tensor:
        """The lower of Q₁' and Q₂'."""
        return self.target_critic.both(next_states, self.next_action(next_states)).amin(0)

    def td_error(self, batch: Batch[Tensor]) -> Tensor:
        """A row for each critic."""
        return self.critic.both(batch.states, batch.actions) - self.target(batch)

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        """The sum of the two critics' losses, which is twice their mean."""
        return 2 * super().critic_loss(batch)

    def saved_networks(self) -> dict[str, nn.Module]:
        """A checkpoint has the first critic."""
        return {"actor": self.actor, "critic": self.critic[0]}


class Smoothed(Agent):
    """The target's action has noise, so that a narrow peak of the critic is worth little."""

    defaults: ClassVar[dict[str, Any]] = {"target_noise": SPREAD}

    def next_action(self, next_states: Tensor) -> Tensor:
        noise = self.tensor(self.smoothing(len(next_states)))
        return (super().next_action(next_states) + noise).clamp(-1, 1)

    def smoothing(self, rows: int) -> np.ndarray:
        """The lesson's own `Params` have neither setting, and get the paper's."""
        spread = getattr(self.params, "target_noise", SPREAD)
        limit = getattr(self.params, "target_noise_clip", LIMIT)
        return self.rng.normal(0, spread, (rows, self.task.action_size)).clip(-limit, limit)


class TD3(Smoothed, TwinCritics):
    """Both together."""
