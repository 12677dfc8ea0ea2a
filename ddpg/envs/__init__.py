"""Environments, all behind Gymnasium's vector interface. Nothing in here imports torch."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import FlattenObservation, RescaleAction

from ..errors import UserError
from ..settings.schema import EnvParams, Settings
from . import trust
from .task import OFFERS, Offers, Task


def make_env(settings: Settings) -> VectorEnv:
    """The environment that the settings name, with flat observations and actions in [-1, 1]."""
    params = settings.env_params
    trust.remember(params)
    if params.unity:
        from unity_reacher.builds.vector import VectorUnity

        return VectorUnity(
            params.unity,
            seed=settings.general_params.seed,
            window=params.window,
            real_time=params.real_time,
            goal_size=params.goal_size,
            goal_speed=params.goal_speed,
        )
    if params.gym_id:
        try:
            return gymnasium.make_vec(params.gym_id, params.arms, "sync", wrappers=[_standardised])
        except (gymnasium.error.Error, ImportError) as error:
            raise UserError(f"Cannot make the environment {params.gym_id!r}: {error}") from None
    return gymnasium.make_vec(
        "UnityReacher-v0", params.arms, goal_size=params.goal_size, goal_speed=params.goal_speed
    )


def task_of(env: VectorEnv, settings: Settings) -> Task:
    offers = OFFERS.get(env.metadata.get("task", ""))
    if not offers:
        offers = Offers(target=env.spec.reward_threshold if env.spec else None)
    return Task(env_name(settings.env_params), *sizes(env), env.num_envs, offers)


def env_name(params: EnvParams) -> str:
    """Where a score was measured, for plots, run folders and reports."""
    if params.gym_id:
        return f"Gymnasium {params.gym_id}"
    name = f"Unity build {params.unity.name}" if params.unity else "built-in simulator"
    if (params.goal_size, params.goal_speed) != (EnvParams().goal_size, EnvParams().goal_speed):
        name += f" (goal size {params.goal_size:g}, speed {params.goal_speed:g})"
    return name


def sizes(env: VectorEnv) -> tuple[int, int]:
    """The numbers in one observation and in one action."""
    flatdim = gymnasium.spaces.flatdim
    return flatdim(env.single_observation_space), flatdim(env.single_action_space)


def _standardised(env: gymnasium.Env) -> gymnasium.Wrapper:
    space = env.action_space
    if not (isinstance(space, Box) and len(space.shape) == 1 and space.is_bounded()):
        raise UserError(f"Actions must be continuous, a vector with bounds, not {space}")
    one = np.ones(space.shape, space.dtype)
    return FlattenObservation(RescaleAction(env, -one, one))
