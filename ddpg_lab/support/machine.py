"""Fitting a run to the machine: threads, memory and devices."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from ..errors import UserError
from .memory import free_memory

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


@contextmanager
def without_denormals() -> Iterator[None]:
    """Adam's moments of a dead unit decay into numbers so small that arithmetic on them crawls."""
    before = not torch.tensor(1e-45) * 1  # torch can set this mode, but cannot report it
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def has_device(device: str) -> bool:
    return getattr(torch, device).is_available()


def check_device(device: str) -> None:
    if not has_device(device):
        raise UserError(f"device is {device!r}, which torch cannot find here: use 'cpu'")


def check_memory(floats: Mapping[str, int]) -> None:
    """Refuse sizes that cannot fit. `floats` counts numbers, by the setting that asks for them."""
    needed, free = 4 * sum(floats.values()), free_memory()
    if needed > free:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB "
            f"is free. Reduce {max(floats, key=lambda key: floats[key])}."
        )
