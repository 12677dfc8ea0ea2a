"""The actor, which chooses actions, and the critic, which values them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .inputs import Inputs
from .support.sources import watch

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
    """A stack of layers, saved as `fc1`, `fc2` and so on, as in course solutions."""

    def __init__(self, inputs: Inputs, activation: str) -> None:
        super().__init__()
        self.inputs = inputs  # by default, it passes the observation on unchanged
        self.activation = ACTIVATIONS[activation]()
        self.depth = 0

    def add_layer(self, fc: nn.Linear, norm: nn.Module | None = None) -> None:
        self.depth += 1
        self.add_module(f"fc{self.depth}", fc)
        if norm is not None:
            self.add_module(f"norm{self.depth}", norm)

    @property
    def hidden(self) -> list[tuple[nn.Linear, nn.Module]]:
        """Each layer but the last, with its norm."""
        return [(getattr(self, f"fc{n}"), getattr(self, f"norm{n}")) for n in range(1, self.depth)]

    @property
    def output(self) -> nn.Linear:
        return getattr(self, f"fc{self.depth}")

    @property
    def layers(self) -> list[nn.Linear]:
        return [*(fc for fc, _ in self.hidden), self.output]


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
        super().__init__(inputs, activation)
        size = inputs.size
        for width in widths:
            self.add_layer(linear(size, width, generator), NORMS[norm](width))
            size = width
        self.add_layer(linear(size, action_size, generator, OUTPUT_BOUND))

    def actions_and_z(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The actions, and z: the output before tanh. The actor's loss needs both."""
        x = self.inputs(states)
        for fc, norm in self.hidden:
            x = self.activation(norm(fc(x)))
        z = self.output(x)
        return torch.tanh(z), z

    def forward(self, states: Tensor) -> Tensor:
        return self.actions_and_z(states)[0]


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
        super().__init__(inputs, activation)
        self.action_layer = action_layer
        size = inputs.size
        for width in widths[:action_layer]:  # these see only the state
            self.add_layer(linear(size, width, generator), NORMS[norm](width))
            size = width
        size += action_size
        for width in widths[action_layer:]:
            self.add_layer(linear(size, width, generator), NORMS[norm](width))
            size = width
        self.add_layer(linear(size, outputs, generator, OUTPUT_BOUND))

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        x, hidden = self.inputs(states), self.hidden
        for fc, norm in hidden[: self.action_layer]:
            x = self.activation(norm(fc(x)))
        x = torch.cat([x, actions], dim=-1)
        for fc, norm in hidden[self.action_layer :]:
            x = self.activation(norm(fc(x)))
        return self.output(x).squeeze(-1)  # (B,), like rewards: (B, 1) would broadcast to (B, B)


def paired(target: nn.Module, network: nn.Module) -> list[tuple[Tensor, Tensor]]:
    """The weights of a target and of its network side by side, with batch norm's statistics."""
    slow, quick = ([*each.parameters(), *each.buffers()] for each in (target, network))
    pairs = zip(slow, quick, strict=True)
    return [(a, b) for a, b in pairs if a is not b and a.is_floating_point()]


watch(__name__)  # so that a run can say whether you edited this file
