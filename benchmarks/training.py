"""Training speed on one core, beside Stable-Baselines3, SBX and the bare matrix products."""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import count

from .timing import in_turns, pin_one_core

pin_one_core()

import numpy as np  # noqa: E402
from threadpoolctl import threadpool_info  # noqa: E402
from torch import Tensor  # noqa: E402

from ddpg import load_settings, make_env  # noqa: E402
from ddpg.agent import Agent  # noqa: E402
from ddpg.buffer import Batch  # noqa: E402
from ddpg.envs import task_of  # noqa: E402
from ddpg.training import train_episode  # noqa: E402
from ddpg.variants.fast.update import by_hand  # noqa: E402
from ddpg.variants.table import make_learner  # noqa: E402
from unity_reacher.simulator.env import EPISODE_STEPS  # noqa: E402

from .peers import PEERS, Peer, peer_ppo  # noqa: E402

GIVE_UP, SEEDS = 40, (0, 1, 2)
FOR_PEERS = {"actor_lr": 1e-3, "actor_every": 1}  # their quickest to 30, on seeds 100 and 101


class Subclass(Agent):
    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        return self.td_error(batch).abs().mean()


def ours(own: type[Agent] | None = None, **changes: object) -> Callable[[], float]:
    """A function that trains one more episode, and returns its score."""
    settings = load_settings(**changes)
    env, numbers = make_env(settings), count(1)
    learner = make_learner(settings, task_of(env, settings), own)

    def episode() -> float:
        with nullcontext() if own else by_hand(learner):
            return train_episode(env, learner, settings, next(numbers)).score

    return episode


def matrix_products() -> Callable[[], None]:
    """An episode's worth of the update's products, and nothing else; not even acting."""
    batch, actor, critic = 128, [(33, 256), (256, 128), (128, 4)], [(37, 256), (256, 128), (128, 1)]
    shapes = [(batch, i, o) for i, o in 2 * actor + 3 * critic]  # five forward passes
    shapes += [(i, batch, o) for i, o in actor + critic]  # gradients of weights
    shapes += [(batch, o, i) for i, o in actor[1:] + 2 * critic[1:] + [(4, 256)]]  # and of inputs
    rng = np.random.default_rng(0)
    arrays = {
        (m, k, n): [rng.random(shape, np.float32) for shape in ((m, k), (k, n), (m, n))]
        for m, k, n in shapes
    }  # shared between equal shapes and never transposed: the best case for BLAS
    calls = [arrays[shape] for shape in shapes] * EPISODE_STEPS

    def run() -> None:
        for a, b, out in calls:
            np.dot(a, b, out)

    return run


def step_speed() -> None:
    recipe = {"preset": "classic", "action_layer": 0}  # the peers' critics take the action there
    rivals = {
        "ddpg": ours(**recipe),
        "a subclass": ours(Subclass, **recipe),
        "bare products": matrix_products(),
        **{name: Peer(name, load_settings(**recipe)).episode for name in PEERS},
        "our PPO": ours(preset="ppo", hand_to_goal=False, scale_inputs=False),
        "their PPO": peer_ppo(load_settings(preset="ppo")),
        "the default run": default_run,
    }
    seconds = in_turns(rivals, rounds=5)
    for name, taken in seconds.items():
        print(f"{name:20}{taken:6.2f} s")
    seconds["100 episodes"] = 100 * seconds["ddpg"]
    for over, under in (
        ("Stable-Baselines3", "ddpg"),
        ("SBX", "ddpg"),
        ("ddpg", "bare products"),
        ("Stable-Baselines3", "a subclass"),
        ("their PPO", "our PPO"),
        ("the default run", "100 episodes"),
    ):
        print(f"{over} over {under}: {seconds[over] / seconds[under]:.2f}")


def default_run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ddpg", "train", "--out", folder]
        subprocess.run(command, check=True, capture_output=True)


def race(name: str, episode: Callable[[], float]) -> float:
    """Seconds to the first episode at 30."""
    began = time.perf_counter()
    scores = [episode()]
    while scores[-1] < 30 and len(scores) < GIVE_UP:
        scores.append(episode())
    seconds = time.perf_counter() - began
    end = "first at 30" if scores[-1] >= 30 else f"gave up at a best of {max(scores):.1f}"
    print(f"{name:30} {end}: episode {len(scores)}, {seconds:.1f} s", flush=True)
    return seconds if scores[-1] >= 30 else math.inf


def time_to_30() -> None:
    ours()()  # loads the compiled code
    mine = statistics.median(race(f"default, seed {seed}", ours(seed=seed)) for seed in SEEDS)
    for name in PEERS:
        peers = {seed: Peer(name, load_settings(**FOR_PEERS, seed=seed)) for seed in SEEDS}
        theirs = statistics.median(race(f"{name}, seed {s}", p.episode) for s, p in peers.items())
        print(f"{name}: a median of {theirs:.1f} s, {theirs / mine:.1f} x our {mine:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", action="store_true", help="time the first episode at 30 instead")
    print("BLAS kernels:", *{pool.get("architecture") for pool in threadpool_info()} - {None})
    (time_to_30 if parser.parse_args().race else step_speed)()
