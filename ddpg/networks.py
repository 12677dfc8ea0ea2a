"""The actor, which chooses actions, and the critic, which values them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .inputs import Inputs

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "tanh": nn.Tanh}
NORMS = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
OUTPUT_BOUND = 0.003  # so that the first actions and values are near zero


def linear(fan_in: int, width: int, generator: torch.Generator, bound: float = 0.0) -> nn.Linear:
    """A layer whose weights start uniform within ±bound, or else within ±1/√fan-in."""
    layer = nn.Linear(fan_in, width)
    bound = bound or fan_in**-0.5
    for tensor in layer.parameters():
        nn.init.uniform_(tensor, -bound, bound, generator)
    return layer


class Network(nn.Module):
    """Layers `fc1`, `fc2`, ..., named as in course solutions. The last one is the output."""

    def __init__(
        self,
        inputs: Inputs,
        shapes: Sequence[tuple[int, int]],
        generator: torch.Generator,
        norm: str,
        activation: str,
    ) -> None:
        super().__init__()
        self.inputs, self.depth = inputs, len(shapes)
        self.activation = ACTIVATIONS[activation]()
        for number, (fan_in, width) in enumerate(shapes[:-1], 1):
            self.add_module(f"fc{number}", linear(fan_in, width, generator))
            self.add_module(f"norm{number}", NORMS[norm](width))
        self.add_module(f"fc{self.depth}", linear(*shapes[-1], generator, OUTPUT_BOUND))

    @property
    def layers(self) -> list[nn.Linear]:
        return [getattr(self, f"fc{number}") for number in range(1, self.depth + 1)]

    @property
    def hidden(self) -> list[tuple[nn.Linear, nn.Module]]:
        """Each layer but the last, with its norm."""
        return [(getattr(self, f"fc{n}"), getattr(self, f"norm{n}")) for n in range(1, self.depth)]

    @property
    def output(self) -> nn.Linear:
        return getattr(self, f"fc{self.depth}")


class Actor(Network):
    """μ(s): a state's action, with every torque in [-1, 1]."""

    def __init__(
        self,
        inputs: Inputs,
        widths: Sequence[int],
        action_size: int,
        generator: torch.Generator,
        norm: str = "none",
        activation: str = "relu",
    ) -> None:
        shapes = list(pairwise([inputs.size, *widths, action_size]))
        super().__init__(inputs, shapes, generator, norm, activation)

    def forward(self, states: Tensor) -> Tensor:
        x = self.inputs(states)
        for fc, norm in self.hidden:
            x = self.activation(norm(fc(x)))
        return torch.tanh(self.output(x))


class Critic(Network):
    """Q(s, a): the discounted reward still to come. Actions join after `action_layer` layers."""

    def __init__(
        self,
        inputs: Inputs,
        widths: Sequence[int],
        action_size: int,
        generator: torch.Generator,
        norm: str = "none",
        action_layer: int = 0,
        activation: str = "relu",
        outputs: int = 1,
    ) -> None:
        shapes = list(pairwise([inputs.size, *widths, outputs]))
        fan_in, width = shapes[action_layer]
        shapes[action_layer] = (fan_in + action_size, width)
        super().__init__(inputs, shapes, generator, norm, activation)
        self.action_layer = action_layer

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        x, hidden = self.inputs(states), self.hidden
        for fc, norm in hidden[: self.action_layer]:
            x = self.activation(norm(fc(x)))
        x = torch.cat([x, actions], dim=-1)
        for fc, norm in hidden[self.action_layer :]:
            x = self.activation(norm(fc(x)))
        return self.output(x).squeeze(-1)  # (B,), like rewards: (B, 1) would broadcast to (B, B)
