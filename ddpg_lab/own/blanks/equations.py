"""The blanks for the target, the two losses and the soft update."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from .verdict import check_of_blank, close, need, need_equal, need_tensor

ROWS, STATE, ACTION = 32, 6, 2


class SmallCritic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(STATE + ACTION, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        return 5 * self.layers(torch.cat([states, actions], -1)).squeeze(-1)


def _given() -> tuple[nn.Module, nn.Module, Tensor]:
    """An actor, a critic and some states."""
    actor = nn.Sequential(nn.Linear(STATE, ACTION), nn.Tanh())
    return actor, SmallCritic(), torch.randn(ROWS, STATE)


@check_of_blank
def check_td_target(td_target: Callable[..., Any]) -> str:
    for gamma in 0.9, 0.6:
        actor, critic, states = _given()
        r, d = torch.rand(ROWS), (torch.arange(ROWS) % 3 == 0).float()
        q = critic(states, actor(states)).detach()
        found = td_target(actor, critic, r.clone(), states, d.clone(), gamma)
        need_tensor(found, (ROWS,), f"The target for {ROWS} rows", "Keep every part a flat row.")
        mistakes = {
            "It ignores `dones`. After an ending, nothing more can be earned.": r + gamma * q,
            "The mask is the wrong way round: the future counts where d is 0.": r + gamma * d * q,
            "The future is not discounted by γ.": r + (1 - d) * q,
            "The reward is masked too, but a last step's reward is real.": (r + gamma * q)
            * (1 - d),
            "The reward is discounted too, but it is paid now.": gamma * (r + (1 - d) * q),
            "The reward is left out.": gamma * (1 - d) * q,
            "The future is left out.": r,
            "The future is subtracted from the reward.": r - gamma * (1 - d) * q,
        }
        otherwise = f"With γ = {gamma}, it is not r + γ (1 - d) Q′(s′, μ′(s′))."
        need_equal(found, r + gamma * (1 - d) * q, mistakes, otherwise)
        need(not found.requires_grad, "The target carries a gradient. Keep `@torch.no_grad()`.")
    return "the reward, plus the discounted value of what follows, unless the episode ended."


@check_of_blank
def check_critic_loss(critic_loss: Callable[..., Any]) -> str:
    _, critic, states = _given()
    actions, targets = torch.randn(ROWS, ACTION), 3 * torch.randn(ROWS) + 1
    values = critic(states, actions)
    errors = values - targets
    found = critic_loss(critic, states, actions, targets.clone())
    need_tensor(found, (), "The loss", "Take the mean over the batch.")
    every_pair = (values[:, None] - targets).square().mean()
    mistakes = {
        "It is the sum over the batch. Take the mean.": errors.square().sum(),
        "The errors are not squared, so they cancel.": errors.mean(),
        "The errors are not squared, so the loss can fall for ever.": -errors.mean(),
        "It is the square of the mean. Square first.": errors.mean().square(),
        "It is the absolute error. That can work, but DDPG squares it.": errors.abs().mean(),
        "It compares every value with every target: a column met a row.": every_pair,
    }
    right = errors.square().mean()
    need_equal(found, right, mistakes, "It is not the mean of (Q(s, a) - y)².")
    _need_gradient(found, right, critic, "critic")
    return "the mean squared error, with a gradient for the critic."


@check_of_blank
def check_actor_loss(actor_loss: Callable[..., Any]) -> str:
    actor, critic, states = _given()
    values = critic(states, actor(states))
    found = actor_loss(actor, critic, states)
    need_tensor(found, (), "The loss", "Take the mean over the batch.")
    mistakes = {
        "The sign is wrong. An optimizer goes down, so this seeks the worst action.": values.mean(),
        "It is the sum over the batch. Take the mean.": -values.sum(),
    }
    need_equal(found, -values.mean(), mistakes, "It is not minus the mean of Q(s, μ(s)).")
    _need_gradient(found, -values.mean(), actor, "actor")
    return "minus the value of the actor's own actions, with a gradient through the critic."


def _need_gradient(found: Tensor, right: Tensor, network: nn.Module, name: str) -> None:
    cut = f"The number is right, but its gradient for the {name} is not. Is something detached?"
    need(found.requires_grad, cut)
    weights = list(network.parameters())
    both = (torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (found, right))
    need(close(*map(parameters_to_vector, both)), cut)


@check_of_blank
def check_soft_update(soft_update: Callable[..., Any]) -> str:
    for tau in 0.1, 0.03:
        target, network = SmallCritic(), SmallCritic()
        slow, quick = (parameters_to_vector(n.parameters()) for n in (target, network))
        soft_update(target, network, tau)
        need(
            close(parameters_to_vector(network.parameters()), quick),
            "It changed the network. Only the target may move.",
        )
        mistakes = {
            "The target did not move. `w = ...` only renames: change w in place.": slow,
            "The target became a plain copy. It should move only τ of the way.": quick,
            "The target moved 1 - τ of the way, and should move τ.": slow.lerp(quick, 1 - tau),
            "The target gains τw, but keeps all of itself. It should keep 1 - τ.": slow
            + tau * quick,
        }
        otherwise = f"With τ = {tau}, not every weight and bias became w′ + τ (w - w′)."
        moved = parameters_to_vector(target.parameters())
        need_equal(moved, slow.lerp(quick, tau), mistakes, otherwise)
    return "every weight of the target moves τ of the way, and the network stays as it is."
