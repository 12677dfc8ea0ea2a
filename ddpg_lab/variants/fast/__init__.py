"""Faster copies of the lesson's update, for `fast_update`. A student can skip this folder."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from ddpg.buffer import Batch

from ...support.machine import one_thread


def update_for(params: Any) -> type:
    if params.device == "cuda":
        from .graphs import AsGraphs

        return AsGraphs
    from .update import ByHand

    return ByHand


def why_not(built: Callable[..., Any], params: Any, own: type | None) -> str | None:
    """What keeps a copy from standing in, if anything. `built` makes an agent with an update."""
    if own:
        return f"{own.__name__} is your own learner"
    if params.device not in ("cpu", "cuda"):
        return f"device is {params.device!r}"
    for key, needed in ("norm", "none"), ("activation", "relu"):
        if params.device == "cpu" and getattr(params, key) != needed:
            return f"{key} is {getattr(params, key)!r}"
    wanted = list(_learned(built()))
    try:
        quick = built(update_for(params))
        with quick.faster():
            actions = next(found := _learned(quick))
        agrees = all(map(_is_close, wanted, [actions, *found]))
    except (AttributeError, IndexError, RuntimeError, ValueError):  # it has other networks
        agrees = False
    return None if agrees else "your change to ddpg/ makes an update that its copy does not"


def _learned(agent: Any) -> Iterator[torch.Tensor]:
    """What an agent makes of a made-up batch, whose large numbers bring out any clipping."""
    rng, rows, task = np.random.default_rng(0), agent.params.batch_size, agent.task
    widths = task.state_size, task.action_size, 1, 1, task.state_size
    states, actions, rewards, _, after = (rng.normal(0, 3, (rows, n)).astype("f") for n in widths)
    batch = Batch(states, np.tanh(actions), rewards[:, 0] / 3, rng.random(rows, np.float32), after)
    networks = agent.actor, agent.critic, agent.target_actor, agent.target_critic
    for weights in (each for network in networks for each in network.parameters()):
        draws = rng.normal(0, weights.shape[-1] ** -0.5, weights.shape)  # so that every part counts
        weights.detach().copy_(torch.from_numpy(draws))
    before = [_flat(network.parameters()) for network in networks]
    with one_thread(), torch.enable_grad():
        for done in 2 * [0, agent.params.actor_every - 1]:  # without the actor, and with it
            agent.updates = done
            agent.learn(Batch(*(part.copy() for part in batch)))
    yield torch.as_tensor(agent.greedy(np.resize(states, (task.arms, task.state_size))))
    for network, first in zip(networks, before, strict=True):
        yield _flat(network.parameters()) - first
    for optimizer in agent.actor_optimizer, agent.critic_optimizer:
        weights = optimizer.param_groups[0]["params"]
        yield _flat(optimizer.state[each]["exp_avg"] for each in weights)


def _flat(tensors: Any) -> torch.Tensor:
    return torch.cat([each.detach().flatten().cpu() for each in tensors])


def _is_close(wanted: torch.Tensor, found: torch.Tensor) -> bool:
    return bool((wanted - found).abs().sum() <= 1e-3 * wanted.abs().sum())
