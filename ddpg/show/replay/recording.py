"""Opening the actors to be watched, and playing an episode with each."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...envs import env_name, make_env, sizes
from ...envs.episodes import TESTING, episode_seed, play
from ...envs.reacher.scene import landmarks
from ...errors import UserError
from ...runs.actors import SavedActor
from ...runs.weights import load_actor
from ...settings.schema import Settings
from ...support.machine import one_thread

Actor = SavedActor | str | Path
Actors = Actor | Mapping[str, Actor]


class Recording(NamedTuple):
    points: np.ndarray  # (frames, arms, elbow/hand/goal, xyz); frame 0 is the start
    rewards: np.ndarray  # (frames, arms), paid on the way to each frame

    @property
    def score(self) -> float:
        return float(self.rewards.sum(0).mean())

    @property
    def summary(self) -> str:
        arms = self.rewards.shape[1]
        return (
            f"mean {self.score:.2f} over {arms} arms" if arms > 1 else f"ends at {self.score:.2f}"
        )


def opened(actors: Actors, learner: str | None = None) -> dict[str, SavedActor]:
    """Each actor by its name. One that has none is named by its file and that file's folder."""
    found = {}
    for name, given in (actors if isinstance(actors, Mapping) else {"": actors}).items():
        actor = given if isinstance(given, SavedActor) else load_actor(given)
        found[name] = actor
    return found


def title(name: str, actor: SavedActor) -> str:
    return name or Path(*actor.path.absolute().parts[-2:]).as_posix()


def record(actor: SavedActor, settings: Settings) -> Recording:
    """One noise-free episode. The same settings give every actor the same goals."""
    states, rewards = watch(actor, settings)
    return Recording(landmarks(states), rewards)


@one_thread()
def watch(actor: SavedActor, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Every arm's observation in each frame, and its reward on the way there."""
    with closing(make_env(settings)) as env:
        if sizes(env) != (33, 4):
            raise UserError(f"Replays draw the Reacher, not {env_name(settings.env_params)}")
        actor.check_sizes(*sizes(env))
        steps = list(play(env, actor, episode_seed(settings.general_params.seed, TESTING, 0)))
    seen = [steps[0].states] + [np.where(s.usable[:, None], s.next_states, s.states) for s in steps]
    rewards = [0 * steps[0].rewards] + [step.rewards * step.scored for step in steps]
    return np.array(seen), np.array(rewards)
