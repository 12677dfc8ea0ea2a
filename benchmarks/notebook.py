"""The whole notebook's time and peak memory, with numba's cache empty and then full."""

import os
import sys
import tempfile
import time
from contextlib import suppress

import psutil

WARM_UP = "from ddpg_lab import Run, load_settings, train\n"
WARM_UP += "list(train(Run.new(load_settings(episodes=1, out={!r}))))"


def measure(cache: str, *arguments: str) -> tuple[float, float]:
    """Seconds, and the peak gigabytes of a Python process together with its children."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache}
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - began, peak / 1e9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cold, warm = (measure(scratch, "-c", WARM_UP.format(f"{scratch}/{n}"))[0] for n in "ab")
        print(f"Compiling: {cold - warm:.1f} s, once")
        execute = ["-m", "nbconvert", "--execute", "--to=notebook", f"--output-dir={scratch}"]
        seconds, peak = measure(f"{scratch}/empty", *execute, "Continuous_Control.ipynb")
        print(f"The notebook, compiling included: {seconds:.0f} s, {peak:.2f} GB")
