"""The blanks for the actor and the critic."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from .verdict import NotYet, check_of_blank, close, need, need_equal, need_tensor

ROWS, UNITS = 64, 128
SPAN = torch.linspace(-5, 5, ROWS)
LEAK = 0.3  # the most that a leaky ReLU lets through
COLUMN = "A column against a row would make the loss compare every pair: squeeze the last axis."


class Use(NamedTuple):
    layer: nn.Linear
    given: Tensor
    result: Tensor


@check_of_blank
def check_actor(kind: Callable[..., Any]) -> str:
    _at_any_size(_actor, kind)
    return "it turns states into actions in [-1, 1], and every weight can learn."


@check_of_blank
def check_critic(kind: Callable[..., Any]) -> str:
    _at_any_size(_critic, kind)
    return "it gives one unbounded value for each state and action, and every weight can learn."


def _at_any_size(check: Callable[..., None], kind: Callable[..., Any]) -> None:
    check(kind, 33, 4)
    try:
        check(kind, 5, 2)
    except (NotYet, RuntimeError):
        raise NotYet(
            "It is right for states of 33 numbers and actions of 4, but not for 5 and 2. Use "
            "`state_size` and `action_size`, and do not write the sizes in."
        ) from None


def _actor(kind: Callable[..., Any], state_size: int, action_size: int) -> None:
    actor, states = _built(kind, state_size, action_size), 3 * torch.randn(ROWS, state_size)
    actions, uses = _traced(actor, states)
    need_tensor(actions, (ROWS, action_size), f"The output for {ROWS} states")
    _need_all_used(actor, actions)
    _need_hidden_layers(uses)
    need(close(uses[0].given, states), "The first layer must get the states as they are.")
    ending = _ending(actor, uses, states)[:, 0]
    need(ending.abs().max() <= 1, "Actions can be outside [-1, 1]. End with tanh.")
    mistakes = {
        "tanh is applied twice, so no torque gets past ±0.76.": SPAN.tanh().tanh(),
        "A ReLU follows the last layer, so no torque is ever negative.": SPAN.relu().tanh(),
        "A sigmoid is not tanh: it gives no negative torque.": SPAN.sigmoid(),
        "A clamp is not tanh: it has no slope at its limits.": SPAN.clamp(-1, 1),
    }
    need_equal(
        ending, SPAN.tanh(), mistakes, "The actions are not tanh of the last layer's output."
    )


def _critic(kind: Callable[..., Any], state_size: int, action_size: int) -> None:
    critic = _built(kind, state_size, action_size)
    states, actions = 3 * torch.randn(ROWS, state_size), 2 * torch.rand(ROWS, action_size) - 1
    values, uses = _traced(critic, states, actions)
    outputs = uses[-1].layer.out_features
    need(outputs == 1, f"The last layer has {outputs} outputs, and needs 1: Q is one number.")
    need_tensor(values, (ROWS,), f"The output for {ROWS} rows", COLUMN)
    need((critic(states.flip(0), actions) != values).any(), "The value ignores the state.")
    need((critic(states, actions.flip(0)) != values).any(), "The value ignores the action.")
    _need_all_used(critic, values)
    _need_hidden_layers(uses)
    need(
        close(uses[0].given.sort().values, torch.cat([states, actions], -1).sort().values),
        "The first layer must get the states and the actions, side by side and as they are.",
    )
    need(
        close(_ending(critic, uses, states, actions), SPAN),
        "Something follows the last layer. A value may be any number, so nothing should.",
    )


def _built(kind: Callable[..., Any], state_size: int, action_size: int) -> nn.Module:
    network = kind(state_size, action_size)
    need(isinstance(network, nn.Module), "It must be a subclass of nn.Module.")
    need(
        any(isinstance(layer, nn.Linear) for layer in network.modules()),
        "It holds no nn.Linear. Torch finds layers in attributes, in nn.Sequential and in "
        "nn.ModuleList, but not in a plain list.",
    )
    return network.eval()


def _traced(network: nn.Module, *inputs: Tensor) -> tuple[Tensor, list[Use]]:
    """Its output, and what each linear layer got and gave on the way."""
    uses: list[Use] = []

    def keep(layer: nn.Module, given: tuple[Tensor], result: Tensor) -> None:
        if isinstance(layer, nn.Linear):
            uses.append(Use(layer, given[0].clone(), result.clone()))

    with register_module_forward_hook(keep):
        output = network(*inputs)
    need(uses, "forward uses none of its layers.")
    need(
        {use.layer for use in uses} <= {*network.modules()},
        "forward uses a layer that the network does not hold. Make each one in __init__.",
    )
    return output, uses


def _need_hidden_layers(uses: list[Use]) -> None:
    widths = [use.layer.out_features for use in uses[:-1]]
    need(
        widths == [UNITS, UNITS],
        f"The hidden layers' widths are {widths}, and the text asks for two of {UNITS} units.",
    )
    need(uses[0].layer is not uses[1].layer, "One layer is used twice. Each needs its own weights.")
    for which, before, after in zip(("first", "second"), uses, uses[1:], strict=False):
        z, x = before.result, after.given
        need(
            not close(z, x),
            f"No ReLU follows the {which} hidden layer, so it and the next act as one.",
        )
        need(
            x.shape == z.shape and ((x - z.relu()).abs() <= LEAK * (-z).relu() + 1e-6).all(),
            f"The next layer does not get the ReLU of the {which} hidden layer's output.",
        )


def _ending(network: nn.Module, uses: list[Use], *inputs: Tensor) -> Tensor:
    """The output, if the last layer gave `SPAN`. First weights may not show what follows it."""
    with uses[-1].layer.register_forward_hook(lambda _, __, z: SPAN[:, None].expand_as(z).clone()):
        return network(*inputs)


def _need_all_used(network: nn.Module, output: Tensor) -> None:
    need(output.requires_grad, "No gradient can get from the output to the weights.")
    output.sum().backward()
    for name, weights in network.named_parameters():
        need(
            weights.grad is not None,
            f"{name} has no effect on the output, so it cannot learn. Is a layer's result dropped?",
        )
    for name, weights in network.named_parameters():
        if weights.ndim == 2:
            need(
                weights.std() > 0, f"All of {name} begin equal. Torch's own first weights will do."
            )
