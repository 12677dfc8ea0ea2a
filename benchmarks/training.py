"""Training speed on one core, beside Stable-Baselines3, SBX and the bare matrix products."""

import argparse
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import count

from .timing import in_turns, pin_one_core

pin_one_core()

import numpy as np  # noqa: E402

from ddpg import load_settings, make_env  # noqa: E402
from ddpg.envs import task_of  # noqa: E402
from ddpg.envs.reacher.env import EPISODE_STEPS  # noqa: E402
from ddpg.training import train_episode  # noqa: E402
from ddpg.variants.fast import tiles as products  # noqa: E402
from ddpg.variants.fast.update import by_hand  # noqa: E402
from ddpg.variants.table import make_learner  # noqa: E402

from .peers import PEERS, Peer  # noqa: E402

GIVE_UP = 120  # episodes


def ours(**changes: object) -> Callable[[], float]:
    """A function that trains one more episode, and returns its score."""
    settings = load_settings(**changes)
    env, numbers = make_env(settings), count(1)
    learner = make_learner(settings, task_of(env, settings))

    def episode() -> float:
        with by_hand(learner) if settings.agent_params.fast_update else nullcontext():
            return train_episode(env, learner, settings, next(numbers)).score

    return episode


def matrix_products(dot: Callable[..., object]) -> Callable[[], None]:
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
            dot(a, b, out)

    return run


def step_speed() -> None:
    recipe = {"preset": "classic", "action_layer": 0}  # the peers' critics take the action there
    rivals = {
        "ddpg": ours(**recipe),
        "ddpg, autograd": ours(**recipe, fast_update=False),
        "products, BLAS": matrix_products(np.dot),
        "products, ours": matrix_products(products.dot),
        **{name: Peer(name, 0).episode for name in PEERS},
    }
    seconds = in_turns(rivals, rounds=5)
    for name, taken in seconds.items():
        print(
            f"{name:20}{taken / EPISODE_STEPS * 1e3:6.2f} ms a step{taken / seconds['ddpg']:7.2f} x"
        )
    floor = min(seconds["products, BLAS"], seconds["products, ours"])
    print(f"ddpg over the faster products: {seconds['ddpg'] / floor:.2f}", flush=True)


def race(name: str, episode: Callable[[], float]) -> float:
    """Seconds to the first episode at 30, or to giving up."""
    began = time.perf_counter()
    scores = [episode()]
    while scores[-1] < 30 and len(scores) < GIVE_UP:
        scores.append(episode())
    seconds = time.perf_counter() - began
    end = "first at 30" if scores[-1] >= 30 else f"gave up at a best of {max(scores):.1f}"
    print(f"{name:20} {end}: episode {len(scores)}, {seconds:.1f} s", flush=True)
    return seconds


def time_to_30() -> None:
    mine = statistics.median(race(f"default, seed {seed}", ours(seed=seed)) for seed in range(5))
    for name in PEERS:
        print(f"{race(name, Peer(name, 0).episode) / mine:.1f} x our median, {mine:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", action="store_true", help="also time the first episode at 30")
    with_race = parser.parse_args().race
    step_speed()
    if with_race:
        time_to_30()
