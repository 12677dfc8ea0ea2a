"""What the networks see: the observation, optionally scaled and with the way to the goal."""

import torch
from torch import Tensor, nn

from unity_reacher.simulator.features import way_to_goal

ADDED = 4
MIN_VARIANCE, LIMIT = 1e-3, 10.0
PRIOR_COUNT = 10.0  # imagined states of mean 0 and variance 1, which steady the first estimates


def hand_to_goal(states: Tensor) -> Tensor:
    """The vector from hand to goal, and its length. It needs only the observation."""
    way = torch.stack(way_to_goal(states), -1)
    return torch.cat([way, way.norm(dim=-1, keepdim=True)], -1)


class Inputs(nn.Module):
    """The first stage of every network of an agent, saved with each. Only `observe` changes it."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, state_size: int, add_goal: bool = False, scale: bool = False) -> None:
        super().__init__()
        self.add_goal, self.scale = add_goal, scale
        self.size = state_size + ADDED * self.add_goal
        if self.add_goal:
            self.register_buffer("hand_to_goal", torch.tensor(True))  # marks the checkpoint
        if scale:
            self.register_buffer("mean", torch.zeros(self.size))
            self.register_buffer("variance", torch.ones(self.size))
            self.register_buffer("count", torch.tensor(PRIOR_COUNT))

    def __deepcopy__(self, memo: object) -> "Inputs":
        """A target network shares its network's scaling."""
        return self

    def extra_repr(self) -> str:
        said = {f"size={self.size}": True, "with hand to goal": self.add_goal, "scaled": self.scale}
        return ", ".join(words for words, holds in said.items() if holds)

    def extended(self, states: Tensor) -> Tensor:
        return torch.cat([states, hand_to_goal(states)], -1) if self.add_goal else states

    def forward(self, states: Tensor) -> Tensor:
        x = self.extended(states)
        if self.scale:
            x = ((x - self.mean) * (self.variance + MIN_VARIANCE).rsqrt()).clamp(-LIMIT, LIMIT)
        return x

    def observe(self, states: Tensor) -> None:
        """Take a batch of states into the running mean and variance."""
        if self.scale:
            x = self.extended(states)
            self.count += len(x)
            share, shift = len(x) / self.count, x.mean(0) - self.mean
            self.variance.lerp_(x.var(0, correction=0) + (1 - share) * shift**2, share)
            self.mean += share * shift
