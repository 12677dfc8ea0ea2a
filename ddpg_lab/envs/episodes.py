"""Playing one episode of any vector environment. Training, testing and replay all use this."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from ..errors import UserError

Policy = Callable[[np.ndarray], np.ndarray]
MAX_STEPS = 100_000
PRACTICE_STEPS = 30  # in each of `practice_starts`
TRAINING, TESTING = 0, 1


class Step(NamedTuple):
    """One step of all arms. Every field has a row per arm."""

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray  # the task itself ended, so nothing more can be earned
    ended: np.ndarray  # terminated, or stopped by a time limit
    usable: np.ndarray  # False where a reset lies between the state and the next
    scored: np.ndarray  # False once an arm has finished, while it waits for the others


def episode_seed(seed: int, purpose: int, *counters: int) -> int:
    """A seed for one episode, so that tests never meet the goals that training saw."""
    return int(np.random.SeedSequence([seed, purpose, *counters]).generate_state(1)[0])


def play(env: VectorEnv, policy: Policy, seed: int) -> Iterator[Step]:
    """Reset, then step until every arm has finished once."""
    resets_at_once = env.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
    hides_last = resets_at_once or env.metadata.get("hides_last_state", False)
    states, _ = env.reset(seed=seed)
    ended = np.zeros(env.num_envs, bool)
    scored = ~ended
    for _ in range(MAX_STEPS):
        actions = policy(states)
        next_states, rewards, terminated, truncated, _ = env.step(actions)
        # Gymnasium spends the step after an end on the reset. Unity resets at once, and hides
        # the last state, which only a time limit needs.
        usable = (terminated | ~truncated | (not hides_last)) & (resets_at_once | ~ended)
        ended = terminated | truncated
        yield Step(states, actions, rewards, next_states, terminated, ended, usable, scored)
        states, scored = next_states, scored & ~ended
        if not scored.any():
            return
    raise UserError(f"An episode passed {MAX_STEPS:,} steps: the environment needs a time limit")


def discounted(rewards: np.ndarray, gamma: float) -> np.ndarray:
    """The discounted return from each step on."""
    return np.array([*accumulate(rewards[::-1], lambda later, now: now + gamma * later)])[::-1]
