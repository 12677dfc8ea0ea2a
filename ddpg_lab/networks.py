"""Networks of any design that the settings can ask for: depth, norms, activation and inputs.

They are built and saved as the lesson's are. Opening a checkpoint needs only these, so it works
where `ddpg` is a student's own.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from .inputs import Inputs

ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "tanh": nn.Tanh}
NORMS = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}
OUTPUT_BOUND = 0.003  # so that the first actions and values are near zero


class Design(NamedTuple):
    """What an agent's networks have in common. The defaults are the lesson's."""

    inputs: Inputs | None = None
    norm: str = "none"
    activation: str = "relu"
    action_layer: int = 0  # the critic's layers before the action joins

    @classmethod
    def of(cls, params: Any, state_size: int) -> Self:
        inputs = Inputs(state_size, params.hand_to_goal, params.scale_inputs)
        return cls(inputs, params.norm, params.activation, params.action_layer)


PLAIN = Design()


def linear(fan_in: int, width: int, generator: torch.Generator, bound: float = 0.0) -> nn.Linear:
    """A layer whose weights start uniform within ±bound, or else within ±1/√fan-in."""
    layer = nn.Linear(fan_in, width)
    bound = bound or fan_in**-0.5
    for tensor in layer.parameters():
        nn.init.uniform_(tensor, -bound, bound, generator)
    return layer


class Network(nn.Module):
    """A stack of layers, saved as `fc1`, `fc2` and so on, as in course solutions."""

    def __init__(self, state_size: int, design: Design) -> None:
        super().__init__()
        self.inputs = design.inputs or Inputs(state_size)
        self.activation = ACTIVATIONS[design.activation]()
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


class Actor(Network):
    """μ(s): a state's action, with every torque in [-1, 1]."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        widths: Sequence[int],
        generator: torch.Generator,
        design: Design = PLAIN,
    ) -> None:
        super().__init__(state_size, design)
        size = self.inputs.size
        for width in widths:
            self.add_layer(linear(size, width, generator), NORMS[design.norm](width))
            size = width
        self.add_layer(linear(size, action_size, generator, OUTPUT_BOUND))

    def forward(self, states: Tensor) -> Tensor:
        x = self.inputs(states)
        for fc, norm in self.hidden:
            x = self.activation(norm(fc(x)))
        return torch.tanh(self.output(x))


class Critic(Network):
    """Q(s, a): the discounted reward still to come. Actions join after `action_layer` layers."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        widths: Sequence[int],
        generator: torch.Generator,
        outputs: int = 1,
        design: Design = PLAIN,
    ) -> None:
        super().__init__(state_size, design)
        self.action_layer, size = design.action_layer, self.inputs.size
        for width in widths[: self.action_layer]:  # these see only the state
            self.add_layer(linear(size, width, generator), NORMS[design.norm](width))
            size = width
        size += action_size
        for width in widths[self.action_layer :]:
            self.add_layer(linear(size, width, generator), NORMS[design.norm](width))
            size = width
        self.add_layer(linear(size, outputs, generator, OUTPUT_BOUND))

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        x, hidden = self.inputs(states), self.hidden
        for fc, norm in hidden[: self.action_layer]:
            x = self.activation(norm(fc(x)))
        x = torch.cat([x, actions], dim=-1)
        for fc, norm in hidden[self.action_layer :]:
            x = self.activation(norm(fc(x)))
        return self.output(x).squeeze(-1)


class GaussianActor(Actor):
    """PPO's actor, with a second head for the log of its spread. Called plainly, it is the mean."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        _, action_size, widths, generator, *_ = args
        self.log_std = linear(widths[-1], action_size, generator, OUTPUT_BOUND)
        nn.init.constant_(self.log_std.bias, 0.3)  # at 0, the ReLU would start half dead

    def distribution(self, states: Tensor) -> torch.distributions.Normal:
        mean, features, _ = traced(self, states)
        spread = torch.exp(-torch.relu(self.log_std(features)))
        return torch.distributions.Normal(mean, spread, False)


class Value(Critic):
    """PPO's V(s): a critic whose action has no numbers."""

    def __init__(
        self, state_size: int, widths: Sequence[int], generator: torch.Generator, design: Design
    ) -> None:
        super().__init__(state_size, 0, widths, generator, 1, design._replace(action_layer=0))

    def forward(self, states: Tensor, actions: Tensor | None = None) -> Tensor:
        return super().forward(states, states[..., :0])


def traced(network: nn.Module, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`network(states)`, and what went into and came out of its last linear layer on the way."""
    last: list[Tensor] = []

    def keep(layer: nn.Module, given: tuple[Tensor], result: Tensor) -> None:
        last[:] = given[0], result

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(keep))
        return network(states), last[0], last[1]
