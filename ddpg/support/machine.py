"""Fitting a run to the machine: threads, memory and devices."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import psutil
import torch
from threadpoolctl import ThreadpoolController

from ..errors import UserError
from ..noise import PinkNoise
from ..settings.schema import Settings

_thread_pools = cache(ThreadpoolController)  # finding the loaded libraries takes milliseconds


@contextmanager
def one_thread() -> Iterator[None]:
    """Use one thread, then put the process's settings back.

    These matrices are too small to share well, and spinning threads choke a second run.
    It also makes a seed's scores independent of the number of cores.
    """
    before = torch.get_num_threads()
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(before)


def check_device(device: str) -> None:
    if not getattr(torch, device).is_available():
        raise UserError(f"device is {device!r}, which torch cannot find here: use 'cpu'")


def check_memory(settings: Settings, state_size: int, action_size: int, arms: int) -> None:
    """Refuse sizes that cannot fit, by a rough count that includes the copy made in saving."""
    p = settings.agent_params
    row = 2 * state_size + action_size + 2
    actor, critic = (
        sum(a * b for a, b in pairwise([row // 2, *widths, action_size]))
        for widths in (p.actor_layers, p.critic_layers)
    )
    units = sum(p.actor_layers) + sum(p.critic_layers) * (1 + p.twin_critics)
    floats = {
        "actor_layers and critic_layers": 14 * (actor + critic * (1 + p.twin_critics)),
        "batch_size": 4 * p.batch_size * (units + row),
        "arms": arms * (2 * units + (p.n_step + 2) * row),
    }
    if p.algorithm == "ppo":
        floats["rollout_steps times arms"] = p.rollout_steps * arms * (4 * row + units)
    else:
        floats["buffer_size"] = 2 * p.buffer_size * row
        per_arm = {"parameter": 2 * actor, "pink": 8 * PinkNoise.STEPS * action_size}
        floats["arms"] += arms * per_arm.get(p.noise, 0)
    needed, free = 4 * sum(floats.values()), psutil.virtual_memory().available
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            f"is free. Reduce {max(floats, key=lambda key: floats[key])}."
        )
