"""Opening the actors to be watched, and playing an episode with each."""

from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unity_reacher.drawing.scene import landmarks

from ...checkpoints import load_actor
from ...envs import make_env, task_of
from ...envs.episodes import TESTING, episode_seed, play
from ...errors import UserError
from ...own.loading import Named
from ...runs.actors import SavedActor
from ...settings.schema import Settings
from ...support.machine import one_thread

Actor = SavedActor | str | PathLike[str]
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


def opened(actors: Actors, learner: Named = None) -> dict[str, SavedActor]:
    """Each actor by its name. A lone one's is empty."""
    named = actors if isinstance(actors, Mapping) else {"": actors}
    return {
        name: actor if isinstance(actor, SavedActor) else load_actor(Path(actor), learner=learner)
        for name, actor in named.items()
    }


def title(name: str, actor: SavedActor) -> str:
    """Its name, or else its path. Pages get shared, so a full path gives only its last folder."""
    path = Path(*actor.path.parts[-2:]) if actor.path.is_absolute() else actor.path
    return name or path.as_posix()


def remarks(actor: SavedActor, environment: str) -> str:
    """What a viewer should know: how its file was read, and if it learned somewhere else."""
    away = actor.trained_on not in (None, environment)
    return f"{actor.note} {f'It was trained on: {actor.trained_on}.' * away}".strip()


def record(actor: SavedActor, settings: Settings) -> Recording:
    """One noise-free episode. The same settings give every actor the same goals."""
    states, rewards = watch(actor, settings)
    return Recording(landmarks(states), rewards)


@one_thread()
def watch(actor: SavedActor, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Every arm's observation in each frame, and its reward on the way there."""
    with closing(make_env(settings)) as env:
        task = task_of(env, settings)
        if not task.offers.scene:
            raise UserError(f"Replays draw the Reacher, not {task.name}")
        actor.check_sizes(task.state_size, task.action_size)
        steps = list(play(env, actor, episode_seed(settings.general_params.seed, TESTING, 0)))
    seen = [steps[0].states] + [np.where(s.usable[:, None], s.next_states, s.states) for s in steps]
    rewards = [0 * steps[0].rewards] + [step.rewards * step.scored for step in steps]
    return np.array(seen), np.array(rewards)
