"""How well the simulator predicts steps that were taken in Unity."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unity_reacher.simulator.env import VectorReacher

from ..errors import UserError
from ..settings.schema import Settings
from . import make_env
from .episodes import Policy, Step, play

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Fidelity:
    steps: int
    median_error: float  # of a step's largest error among the 33 numbers
    within_tolerance: float
    equal_rewards: float

    def __str__(self) -> str:
        return (
            f"{self.steps:,} steps: {self.within_tolerance:.2%} predicted within {TOLERANCE:g}, "
            f"median largest error {self.median_error:.1e}, "
            f"{self.equal_rewards:.2%} of rewards equal"
        )


def predict(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_states: np.ndarray,
    goal_size: float = 5.0,
) -> Fidelity:
    """Start the simulator from every state and take one step. (Chaos parts longer replays.)"""
    env = VectorReacher(len(states), goal_size)
    env.reset(options={"observations": states})
    predicted, paid, *_ = env.step(actions)
    errors = np.abs(predicted - next_states).max(1)
    close, equal = np.mean(errors < TOLERANCE), np.mean(np.abs(paid - rewards) < 1e-7)
    return Fidelity(len(states), float(np.median(errors)), float(close), float(equal))


def against_recording(path: Path) -> Fidelity:
    """For an .npz of `observations`, `actions`, `rewards` and `dones`, from one arm."""
    with np.load(path) as data:
        done, seen = data["dones"].astype(bool), data["observations"]
        t = np.flatnonzero(~done[:-1] & ~done[1:])
        return predict(seen[t], data["actions"][t], data["rewards"][t + 1], seen[t + 1])


def against_build(settings: Settings, policy: Policy) -> Fidelity:
    """For one episode of the settings' Unity build."""
    with closing(make_env(settings)) as env:
        if env.metadata.get("task") != "reacher":
            raise UserError(f"{settings.env_params.unity} is not the Reacher, which we simulate")
        steps = Step(*map(np.concatenate, zip(*play(env, policy, 0), strict=True)))
    states, actions, rewards, next_states = (column[~steps.ended] for column in steps[:4])
    return predict(states, actions, rewards, next_states, settings.env_params.goal_size)
