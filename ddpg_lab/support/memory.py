"""The memory that this process may still take. A container or `ulimit` can leave it little."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller's name, which version 2 leaves empty: the limit, the use, and its idle cache.
NAMES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def free_memory() -> int:
    """In bytes."""
    limited = [*_left_by_groups(), *_left_by_ulimit()] if psutil.LINUX else []
    return max(0, min([psutil.virtual_memory().available, *limited]))


def _left_by_ulimit() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken


def _left_by_groups() -> Iterator[int]:
    """For our control group, and each one above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in NAMES:
            limit, use, cache = NAMES[controller]
            ours = Path(path.lstrip("/"))
            for group in (GROUPS / controller / place for place in (ours, *ours.parents)):
                with suppress(OSError, ValueError):  # out of sight, or its limit is "max"
                    left = int((group / limit).read_text()) - int((group / use).read_text())
                    stats = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                    yield left + int(stats.get(cache, 0))
