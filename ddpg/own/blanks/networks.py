"""The blanks for the actor and the critic."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .verdict import check_of_blank, close, need, need_tensor

SIZES = (33, 4), (5, 2)  # the second shows sizes that are written into the class
ROWS = 64
SPAN = torch.linspace(-5, 5, ROWS)
COLUMN = "A column against a row would make the loss compare every pair: squeeze the last axis."


@check_of_blank
def check_actor(kind: Callable[..., Any]) -> str:
    for state_size, action_size in SIZES:
        actor, states = _built(kind, state_size, action_size), 3 * torch.randn(ROWS, state_size)
        actions = actor(states)
        need_tensor(actions, (ROWS, action_size), f"The output for {ROWS} states")
        ending = _ending(actor, states)[:, 0]
        need(ending.abs().max() <= 1, "Actions can be outside [-1, 1]. End with tanh.")
        need(
            close(ending, SPAN.tanh()),
            "The actions are not tanh of the last layer's output. A clamp has no slope at its "
            "limits, and a sigmoid or a ReLU gives no negative torque.",
        )
        _need_all_used(actor, actions)
        need(
            _bends(partial(_before_tanh, actor), states),
            "Before tanh, the output is linear in the state. Put a ReLU after each hidden layer.",
        )
    return "it turns states into actions in [-1, 1], and every weight can learn."


@check_of_blank
def check_critic(kind: Callable[..., Any]) -> str:
    for state_size, action_size in SIZES:
        critic = _built(kind, state_size, action_size)
        states = 3 * torch.randn(ROWS, state_size)
        actions = 2 * torch.rand(ROWS, action_size) - 1
        values = critic(states, actions)
        need_tensor(values, (ROWS,), f"The output for {ROWS} rows", COLUMN)
        need(
            close(_ending(critic, states, actions), SPAN),
            "Something follows the last layer. A value may be any number, so nothing should.",
        )
        need((critic(states.flip(0), actions) != values).any(), "The value ignores the state.")
        need((critic(states, actions.flip(0)) != values).any(), "The value ignores the action.")
        _need_all_used(critic, values)
        need(
            _bends(partial(critic, states), 3 * actions),
            "The value is linear in the action, so the best action is always at a limit. The "
            "action must pass through a hidden layer and its ReLU.",
        )
    return "it gives one unbounded value for each state and action, and every weight can learn."


def _built(kind: Callable[..., Any], state_size: int, action_size: int) -> nn.Module:
    network = kind(state_size, action_size)
    need(isinstance(network, nn.Module), "It must be a subclass of nn.Module.")
    need(
        any(isinstance(layer, nn.Linear) for layer in network.modules()),
        "It holds no nn.Linear. Torch finds layers in attributes, in nn.Sequential and in "
        "nn.ModuleList, but not in a plain list.",
    )
    return network.eval()


def _last_layer(network: nn.Module, *inputs: Tensor) -> tuple[nn.Module, Tensor]:
    """The last linear layer on the way to the output, and what it gave."""
    seen: list[tuple[nn.Module, Tensor]] = []
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hook = layer.register_forward_hook(lambda m, _, z: seen.append((m, z.clone())))
                hooks.enter_context(hook)
        network(*inputs)
    need(seen, "forward uses none of its layers.")
    return seen[-1]


def _before_tanh(actor: nn.Module, states: Tensor) -> Tensor:
    return _last_layer(actor, states)[1]


def _ending(network: nn.Module, *inputs: Tensor) -> Tensor:
    """The output, if the last layer gave `SPAN`. First weights may not show what follows it."""
    layer, _ = _last_layer(network, *inputs)
    with layer.register_forward_hook(lambda _, __, z: SPAN[:, None].expand_as(z).clone()):
        return network(*inputs)


def _need_all_used(network: nn.Module, output: Tensor) -> None:
    need(output.requires_grad, "No gradient can get from the output to the weights.")
    output.square().sum().backward()
    for name, weights in network.named_parameters():
        need(
            weights.grad is not None and weights.grad.any(),
            f"{name} has no effect on the output, so it cannot learn. Is a layer's result dropped?",
        )


def _bends(function: Callable[[Tensor], Tensor], points: Tensor) -> bool:
    """A linear function's value at 0 lies halfway between those at x and -x."""
    ahead, middle, behind = function(points), function(0 * points), function(-points)
    return bool((ahead + behind - 2 * middle).abs().max() > 0.01 * (ahead - behind).abs().max())
