"""Gymnasium tasks with no setting but a budget, and Stable-Baselines3 on the same budget."""

import argparse
import statistics

import gymnasium
import numpy as np
import stable_baselines3
from stable_baselines3.common.noise import NormalActionNoise

from ddpg_lab import evaluate, load_settings
from ddpg_lab.support.machine import one_thread

from .textbook import noise_free

BUDGETS = {"Pendulum-v1": 40_000, "Reacher-v5": 100_000, "Hopper-v5": 50_000}
SEEDS = 0, 1, 2


def ours(task: str, seed: int, **changes: int) -> float:
    return noise_free(gym_id=task, steps=BUDGETS[task], seed=seed, **changes)


@one_thread()
def theirs(task: str, seed: int) -> float:
    """Its DDPG with our widths, noise and warm-up, and its own defaults for the rest."""
    env = gymnasium.make(task)
    size = env.action_space.shape
    noise = NormalActionNoise(np.zeros(size), np.full(size, 0.1))
    options = {"action_noise": noise, "learning_starts": 1000, "seed": seed, "device": "cpu"}
    options["policy_kwargs"] = {"net_arch": [256, 128]}
    policy = stable_baselines3.DDPG("MlpPolicy", env, **options).learn(BUDGETS[task]).policy

    def act(states: np.ndarray) -> np.ndarray:
        return policy.scale_action(policy.predict(states, deterministic=True)[0])

    return evaluate(act, load_settings(gym_id=task), arms=200).score


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=BUDGETS)
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--peer", action="store_true", help="train Stable-Baselines3 instead")
    instead.add_argument("--undelayed", action="store_true", help="train our actor in every update")
    flags, scores = parser.parse_args(), []
    learner = theirs if flags.peer else ours
    changes = {"actor_every": 1} if flags.undelayed else {}
    for seed in SEEDS:
        scores.append(learner(flags.task, seed, **changes))
        print(f"{flags.task}, seed {seed}: {scores[-1]:.2f}", flush=True)
    print(f"Median after {BUDGETS[flags.task]:,} steps: {statistics.median(scores):.2f}")
