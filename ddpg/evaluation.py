"""Scoring a policy without noise, on goals that training never saw."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from gymnasium.vector import VectorEnv
from scipy import stats

from .envs import env_name, make_env, sizes
from .envs.episodes import TESTING, Policy, episode_seed, play
from .runs.weights import SavedActor, load_actor
from .settings.loading import changed, load_settings
from .settings.schema import Settings
from .support.machine import one_thread


@dataclass(frozen=True)
class Evaluation:
    score: float
    interval: tuple[float, float] | None  # Student's 95%, over arm-episodes; one has none
    arm_episodes: int
    environment: str
    note: str = ""

    def __repr__(self) -> str:
        interval = "95% interval {:.3f} to {:.3f}; ".format(*self.interval) if self.interval else ""
        return (
            f"score {self.score:.3f} ({interval}{self.arm_episodes:,} arm-episodes; "
            f"{self.environment})" + (f"\n{self.note}" if self.note else "")
        )


def evaluate(
    policy: Policy | str | Path,
    settings: Settings | None = None,
    episodes: int = 1,
    **overrides: object,
) -> Evaluation:
    """Score a checkpoint, or a function from observations to actions.

    `overrides` change the settings, as in `evaluate(path, arms=200)`.
    """
    settings = changed(settings or load_settings(), episodes=episodes, **overrides)
    actor = policy if callable(policy) else load_actor(policy)
    with closing(make_env(settings)) as env:
        if isinstance(actor, SavedActor):
            actor.check_sizes(*sizes(env))
        scores = arm_scores(env, actor, episodes, settings.general_params.seed)
    mean, interval = float(scores.mean()), None
    if len(scores) > 1:
        margin = float(stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores))
        interval = (mean - margin, mean + margin)
    note = actor.note if isinstance(actor, SavedActor) else ""
    return Evaluation(mean, interval, len(scores), env_name(settings.env_params), note)


@one_thread()
def arm_scores(env: VectorEnv, policy: Policy, episodes: int, seed: int) -> np.ndarray:
    """The score of each arm in each episode."""
    scores = np.zeros((episodes, env.num_envs))
    for number in range(episodes):
        for step in play(env, policy, episode_seed(seed, TESTING, number)):
            scores[number] += step.rewards * step.scored
    return scores.ravel()


def random_policy(action_size: int, seed: int = 0) -> Policy:
    """The course's baseline: unit normal actions, clipped."""
    rng = np.random.default_rng(seed)
    return lambda states: rng.standard_normal((len(states), action_size)).clip(-1, 1)
