"""Time and memory at ten times the arms, the buffer and the episodes, and the cost of saving."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from ddpg_lab import Run, load_settings, train


def trained(**changes: object) -> tuple[float, float]:
    """A run's seconds in all, and of those the seconds that went to training."""
    with tempfile.TemporaryDirectory() as folder:
        run = Run.new(load_settings(out=Path(folder), **changes))
        began = time.perf_counter()
        *_, last = train(run)
        return time.perf_counter() - began, last.seconds


def megabytes(**changes: object) -> float:
    """The peak of what a run allocates in Python and NumPy. Tracing is slow, so it is not timed."""
    tracemalloc.start()
    trained(**changes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    trained(episodes=1)  # compiles
    steady = {"episodes": 2, "arms": 200, "late_updates": 1}
    for key, small, base in (
        ("arms", 200, steady),
        ("buffer_size", 100_000, steady | {"episodes": 2}),  # fills the larger buffer
        ("episodes", 2, steady | {"arms": 20}),
    ):
        cases = [base | {key: size} for size in (small, 10 * small)]
        (t, t10), (m, m10) = [trained(**c)[0] for c in cases], [megabytes(**c) for c in cases]
        print(f"10 x {key:12}{small:8,}: time {t10 / t:5.2f} x, memory {m10 / m:5.2f} x")
    whole, training = trained()
    print(f"Saving and setting up take {1 - training / whole:.1%} of the default run")
