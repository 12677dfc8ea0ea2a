"""Soft actor-critic (Haarnoja et al., 2018).

ddpg train --learner examples/sac.py:SAC
"""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ddpg.buffer import Batch
from ddpg_lab.learner import descend, traced
from ddpg_lab.networks import Actor
from ddpg_lab.variants.td3 import TwinCritics


class RandomActor(Actor):
    """Its action is tanh of a Gaussian draw. Called plainly, it gives tanh of the mean."""

    def __init__(self, *design: object) -> None:
        super().__init__(*design)
        self.log_spread = nn.Linear(self.output.in_features, self.output.out_features)

    def sample(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Actions, and the logs of their densities."""
        _, features, mean = traced(self, states)
        gaussian = torch.distributions.Normal(mean, self.log_spread(features).clamp(-5, 1).exp())
        z = gaussian.rsample()
        log_slope = 2 * (math.log(2) - z - softplus(-2 * z))  # of tanh
        return z.tanh(), (gaussian.log_prob(z) - log_slope).sum(-1)


class SAC(TwinCritics):
    """A random actor is paid for its entropy too, at a rate that holds the entropy to a target."""

    defaults: ClassVar = {"noise": "none", "tanh_penalty": 0.0}  # the actor has its own of each

    def __init__(self, *args: Any, temperature: float = 0.01, entropy: float = -0.5) -> None:
        """`temperature` is that rate at the start. `entropy` is the target, for each torque."""
        super().__init__(*args)
        self.entropy = entropy
        self.log_temperature = nn.Parameter(self.tensor(np.log(temperature)))
        self.temperature_optimizer = torch.optim.Adam([self.log_temperature], 1e-3)

    @property
    def temperature(self) -> Tensor:
        return self.log_temperature.detach().exp()

    def make_actor(self) -> nn.Module:
        return super().make_actor(RandomActor)

    @torch.no_grad()
    def act(self, states: np.ndarray) -> np.ndarray:
        return self.actor.sample(self.tensor(states))[0].cpu().numpy()

    def next_value(self, next_states: Tensor) -> Tensor:
        actions, log_p = self.actor.sample(next_states)
        return self.target_critic.both(next_states, actions).amin(0) - self.temperature * log_p

    def actor_loss(self, batch: Batch[Tensor]) -> Tensor:
        actions, log_p = self.actor.sample(batch.states)
        excess = -log_p.detach().mean() - self.entropy * self.task.action_size
        loss = (self.temperature * log_p - self.critic.both(batch.states, actions).amin(0)).mean()
        descend(self.temperature_optimizer, self.log_temperature * excess)
        return loss
