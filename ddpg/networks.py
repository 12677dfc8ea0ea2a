"""The actor, which chooses actions, and the critic, which values them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .inputs import Inputs

NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
OUTPUT_BOUND = 0.003


def linear(fan_in: int, width: int, generator: torch.Generator, bound: float = 0.0) -> nn.Linear:
    """A layer whose weights start uniform within ±bound, or else within ±1/√fan-in."""
    layer = nn.utils.skip_init(nn.Linear, fan_in, width)
    bound = bound or fan_in**-0.5
    for tensor in layer.parameters():
        nn.init.uniform_(tensor, -bound, bound, generator)
    return layer


class Network(nn.Module):
    """Layers `fc1`, `fc2`, ..., named as in course solutions, with ReLU between them."""

    def __init__(
        self,
        inputs: Inputs,
        shapes: Sequence[tuple[int, int]],
        norm: str,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.layers: list[nn.Linear] = []
        self.norms: list[nn.Module] = []
        for number, (fan_in, width) in enumerate(shapes, 1):
            last = number == len(shapes)
            self.layers.append(linear(fan_in, width, generator, OUTPUT_BOUND if last else 0.0))
            self.add_module(f"fc{number}", self.layers[-1])
            if norm != "none" and not last:
                self.norms.append(NORMS[norm](width))
                self.add_module(f"norm{number}", self.norms[-1])

    def hidden(self, index: int, x: Tensor) -> Tensor:
        x = self.layers[index](x)
        return torch.relu(self.norms[index](x) if self.norms else x)


class Actor(Network):
    """μ(s): a state's action, with every torque in [-1, 1]."""

    def __init__(
        self,
        inputs: Inputs,
        widths: Sequence[int],
        action_size: int,
        generator: torch.Generator,
        norm: str = "none",
    ) -> None:
        shapes = list(pairwise([inputs.size, *widths, action_size]))
        super().__init__(inputs, shapes, norm, generator)

    def features(self, states: Tensor) -> Tensor:
        x = self.inputs(states)
        for index in range(len(self.layers) - 1):
            x = self.hidden(index, x)
        return x

    def before_tanh(self, states: Tensor) -> Tensor:
        return self.layers[-1](self.features(states))

    def forward(self, states: Tensor) -> Tensor:
        return torch.tanh(self.before_tanh(states))


class Critic(Network):
    """Q(s, a): the discounted reward still to come. With an `action_size` of 0, it is V(s)."""

    def __init__(
        self,
        inputs: Inputs,
        widths: Sequence[int],
        action_size: int,
        generator: torch.Generator,
        norm: str = "none",
        action_layer: int = 0,
    ) -> None:
        shapes = list(pairwise([inputs.size, *widths, 1]))
        fan_in, width = shapes[action_layer]
        shapes[action_layer] = (fan_in + action_size, width)
        super().__init__(inputs, shapes, norm, generator)
        self.action_layer = action_layer

    def forward(self, states: Tensor, actions: Tensor | None = None) -> Tensor:
        x = self.inputs(states)
        for index, layer in enumerate(self.layers):
            if index == self.action_layer and actions is not None:
                x = torch.cat([x, actions], dim=-1)
            x = layer(x) if layer is self.layers[-1] else self.hidden(index, x)
        return x.squeeze(-1)  # (B,), like rewards: (B, 1) against (B,) would broadcast to (B, B)
