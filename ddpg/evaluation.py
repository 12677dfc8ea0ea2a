"""Scoring a policy without noise, on goals that training never saw."""

from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from scipy.special import stdtrit

from .checkpoints import load_actor
from .envs import env_name, make_env, sizes, trust
from .envs.episodes import TESTING, Policy, episode_seed, play
from .errors import note
from .own.loading import Named
from .runs.actors import SavedActor
from .settings.loading import changed, load_settings
from .settings.schema import FIELDS, TASK_KEYS, Settings
from .support.machine import one_thread
from .variants.unused import changed_keys, unused_by_environment


@dataclass(frozen=True)
class Evaluation:
    score: float
    interval: tuple[float, float] | None  # Student's 95%, over arm-episodes; one has none
    arm_episodes: int
    environment: str
    note: str = ""

    def __repr__(self) -> str:
        interval = "95% interval {:.3f} to {:.3f}; ".format(*self.interval) if self.interval else ""
        count = f"{self.arm_episodes:,} arm-episode{'s' * (self.arm_episodes != 1)}"
        line = f"score {self.score:.3f} ({interval}{count}; {self.environment})"
        return f"{line}\n{self.note}" if self.note else line


def evaluate(
    policy: Policy | str | PathLike[str],
    settings: Settings | None = None,
    episodes: int = 1,
    learner: Named = None,
    **overrides: object,
) -> Evaluation:
    """Score a run, a checkpoint, or a function from observations to actions.

    Ours play the task that they were trained on, unless the settings name another.
    `overrides` change the settings, as in `evaluate(path, arms=200)`.
    """
    actor = policy if callable(policy) else load_actor(Path(policy), learner=learner)
    settings = settings_for(actor, settings, episodes=episodes, **overrides)
    general = settings.general_params
    with closing(make_env(settings)) as env:
        if isinstance(actor, SavedActor):
            actor.check_sizes(*sizes(env))
        scores = arm_scores(env, actor, general.episodes, general.seed)
    mean, interval = float(scores.mean()), None
    if len(scores) > 1:
        margin = float(stdtrit(len(scores) - 1, 0.975) * scores.std(ddof=1) / len(scores) ** 0.5)
        interval = (mean - margin, mean + margin)
    remark = actor.note if isinstance(actor, SavedActor) else ""
    return Evaluation(mean, interval, len(scores), env_name(settings.env_params), remark)


def settings_for(actor: Policy, settings: Settings | None = None, **overrides: Any) -> Settings:
    """Where an actor plays: on the task that it was trained on, but for the keys given."""
    asked = settings = changed(settings or load_settings(), **overrides)
    if "arms" not in settings.env_params.model_fields_set:  # whatever suits training on that task
        settings = changed(settings, arms=FIELDS["arms"].default)
    if not isinstance(actor, SavedActor):
        return settings
    given = {k: v for k, v in settings.flat(given_only=True).items() if k in TASK_KEYS}
    own = {key: value for key, value in actor.task.items() if key not in given}
    if given.get("unity") or given.get("gym_id"):
        own |= {key: None for key in ("unity", "gym_id") if key in own}
    settings = changed(settings, **own)
    if own.get("unity") or own.get("gym_id"):
        trust.check(settings.env_params, actor.path)
    if len(given) < len(TASK_KEYS):  # or else this has been said
        plays_on = env_name(settings.env_params)
        if actor.trained_on not in (None, plays_on):
            note(f"{actor.path.name} plays on: {plays_on}. It was trained on: {actor.trained_on}.")
        if idle := changed_keys(asked, unused_by_environment(settings.env_params)):
            note(f"These settings have no effect on this environment: {', '.join(idle)}.")
    return settings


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
