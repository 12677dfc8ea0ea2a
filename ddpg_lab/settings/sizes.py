"""How much memory the settings ask for, so that too much is refused before a run begins."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from .schema import AgentParams

LAYERS = "actor_layers and critic_layers"


def numbers_held(p: AgentParams, task: Any) -> dict[str, int]:
    """A rough count, with the copies made in saving, by the setting that asks for each."""
    row = 2 * task.state_size + task.action_size + 2
    layers = p.actor_layers, p.critic_layers, p.critic_layers if p.twin_critics else ()
    units = sum(map(sum, layers))
    noise = {
        "parameter": 2 * _weights(p.actor_layers, task),
        "pink": 8 * 1024 * task.action_size,
    }
    held = {
        LAYERS: 14 * sum(_weights(widths, task) for widths in layers),
        "batch_size": 4 * p.batch_size * (units + row),
        "arms": task.arms * (2 * units + (p.n_step + 2) * row + noise.get(p.noise, 0)),
    }
    if p.algorithm == "ppo":
        return held | {"rollout_steps times arms": p.rollout_steps * held["arms"]}
    return held | {"buffer_size": 3 * p.buffer_size * row}


def _weights(widths: Sequence[int], task: Any) -> int:
    sizes = [task.state_size + task.action_size, *widths, task.action_size]
    return sum(a * b for a, b in pairwise(sizes))
