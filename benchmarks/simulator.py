"""The simulator's speed, beside MuJoCo's Reacher-v5 (another task: the usual stand-in)."""

from collections.abc import Callable

import gymnasium
import numpy as np
import psutil

from .timing import in_turns

OURS = "unity_reacher:UnityReacher-v0"


def stepping(name: str, arms: int, steps: int, **options: int) -> Callable[[], None]:
    env = gymnasium.make_vec(name, arms, **options)
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 1, (16, *env.action_space.shape)).astype("f")

    def run() -> None:
        for step in range(steps):
            env.step(actions[step % 16])

    return run


def rates(cases: dict[str, tuple[str, int, int, dict[str, int]]]) -> None:
    rivals = {k: stepping(name, arms, steps, **kw) for k, (name, arms, steps, kw) in cases.items()}
    rate = {k: cases[k][1] * cases[k][2] / seconds for k, seconds in in_turns(rivals, 9).items()}
    for label, value in rate.items():
        print(
            f"{label:28}{value:12,.0f} arm-steps a second{value / next(iter(rate.values())):8.1f} x"
        )


if __name__ == "__main__":
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[-1:])
    rates(
        {
            "Reacher-v5, 20": ("Reacher-v5", 20, 200, {}),
            "simulator, 20": (OURS, 20, 10_000, {}),
            "simulator, 1,024": (OURS, 1024, 1000, {}),
        }
    )
    process.cpu_affinity(cores)
    for arms in (1024, 16_384):
        steps = 1_000_000 // arms
        rates(
            {
                f"{arms:,} arms, threads={n}": (OURS, arms, steps, {"threads": n})
                for n in {1, len(cores)}
            }
        )
