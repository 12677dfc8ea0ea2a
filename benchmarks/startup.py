"""`ddpg test` on the shipped actor from the shell, against only importing torch and numba."""

import statistics
import subprocess
import sys
import time

import psutil

from .timing import pin_one_core

COMMANDS = {
    "import torch, numba": ["-c", "import torch, numba"],
    "ddpg test": ["-m", "ddpg_lab", "test", "checkpoint_actor.pth"],
}


def clocks() -> tuple[float, float]:
    """Seconds by the clock, and those that finished commands spent on the CPU."""
    cpu = psutil.Process().cpu_times()
    return time.perf_counter(), cpu.children_user + cpu.children_system


def main(rounds: int = 5) -> None:
    pin_one_core()
    taken: dict[str, list[list[float]]] = {name: [] for name in COMMANDS}
    for _ in range(rounds + 1):
        for name, arguments in COMMANDS.items():
            began = clocks()
            subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
            taken[name].append([now - then for now, then in zip(clocks(), began, strict=True)])
    for k, clock in enumerate(("by the clock", "on the CPU")):
        base, ours = (statistics.median(run[k] for run in runs[1:]) for runs in taken.values())
        print(f"{clock}: ddpg test {ours:.2f} s, the imports {base:.2f} s, ratio {ours / base:.2f}")


if __name__ == "__main__":
    main()
