"""Pinning a core, and timing rivals in turns so that the machine's moods hit all alike."""

import os
import statistics
import time
from collections.abc import Callable, Mapping

import psutil


def pin_one_core() -> None:
    """Call before importing numerical libraries: they size their thread pools as they load."""
    process = psutil.Process()
    process.cpu_affinity(process.cpu_affinity()[-1:])
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode


def in_turns(rivals: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each rival's median seconds a call, after one call to warm up."""
    taken: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, call in rivals.items():
            began = time.perf_counter()
            call()
            taken[name].append(time.perf_counter() - began)
    return {name: statistics.median(seconds[1:]) for name, seconds in taken.items()}
