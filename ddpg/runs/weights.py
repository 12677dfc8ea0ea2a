"""Opening checkpoints. Ours load through the code that trained them, and prove it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..envs.task import Offers, Task
from ..errors import UserError, note
from ..learner import Learner
from ..settings.loading import validate
from ..settings.schema import TASK_KEYS, Settings
from ..support.files import user_path
from ..support.machine import check_memory
from ..support.seeding import seeded
from ..variants.own import NAMED, Named, digest_of, resolve
from ..variants.ppo import PPO
from ..variants.table import learner_class
from . import format_1, stamps
from .actors import SavedActor, critic_error
from .foreign import read_actor
from .tensors import load_checkpoint

ACTOR_FILE, CRITIC_FILE = "checkpoint_actor.pth", "checkpoint_critic.pth"


def load_actor(
    path: str | Path,
    activation: str | None = None,
    norm_side: str | None = None,
    learner: Named = None,
    bound: str | None = None,
) -> SavedActor:
    """Open a checkpoint or a run's folder.

    `learner` is needed if it brought its own actor. The rest say how to read other people's files.
    """
    path, own = actor_file(path), resolve(learner)
    content = load_checkpoint(path)
    stamp = checked_stamp(path, content)
    reading = {"activation": activation, "norm_side": norm_side, "bound": bound}
    idle = [key for key, value in reading.items() if value and stamp]
    if idle:
        note(f"{path.name} records how it is built, so this is not used: {', '.join(idle)}.")
    if stamp and stamp["format"] > 1:
        if stamp["role"] != "actor":
            raise critic_error(path)
        built = _rebuilt(path, content, stamp, own)
        task = built.task
        actor = SavedActor(path, built.saved_networks()["actor"], task.state_size, task.action_size)
        actor.task = {key: stamp["settings"][key] for key in TASK_KEYS}
    else:
        if own:
            note(f"{path.name} was not saved by a learner of yours: {own.__name__} is not used.")
        actor = read_actor(path, content, activation, norm_side, bound)
        if not stamp:
            return actor
        actor.task = format_1.task_named(stamp["environment"])
        if settings := format_1.settings_beside(path, stamp["environment"]):
            actor.task = {key: settings.flat()[key] for key in TASK_KEYS}
    actor.trained_on = stamp["environment"]
    return actor


@dataclass(eq=False)
class SavedCritic:
    """Call it on states and actions for the discounted return that it expects, unscaled."""

    learner: Learner

    @property
    def takes_actions(self) -> bool:
        return not isinstance(self.learner, PPO)

    @property
    def gamma(self) -> float:
        return self.learner.params.gamma

    def __call__(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self.learner.estimate(states, actions)


def load_critic(actor_path: str | Path, learner: Named = None) -> SavedCritic | None:
    """The critic that we saved together with an actor, if it still lies beside it."""
    actor_path = actor_file(actor_path)
    path, actor = critic_beside(actor_path), load_checkpoint(actor_path)
    ours = checked_stamp(actor_path, actor)
    if not (path and ours):
        return None
    content = load_checkpoint(path)
    stamp = checked_stamp(path, content)
    if not stamp or stamp.get("digests") != ours.get("digests"):
        return None
    if stamp["format"] > 1:
        return SavedCritic(_rebuilt(path, content, stamp, resolve(learner)))
    if settings := format_1.settings_beside(path, stamp["environment"]):
        sizes = read_actor(actor_path, actor)
        offers = Offers(features="inputs.hand_to_goal" in actor)
        task = Task(stamp["environment"], sizes.state_size, sizes.action_size, 1, offers)
        built = _networks_alone(settings, task)
        if not _misfit(built, "critic", content):
            return SavedCritic(built)
    return None


def actor_file(path: str | Path) -> Path:
    path = user_path(path)
    return path / ACTOR_FILE if path.is_dir() else path


def critic_beside(actor: Path) -> Path | None:
    names = actor.name.replace("actor", "critic"), f"{actor.stem}_critic{actor.suffix}"
    paths = (actor.with_name(name) for name in names if name != actor.name)
    return next((path for path in paths if path.is_file()), None)


def checked_stamp(path: Path, content: object) -> dict[str, Any] | None:
    stamp = stamps.stamp_of(content)
    if stamp and stamp["format"] > stamps.FORMAT:
        raise UserError(f"{path} was written by a later release: upgrade ddpg")
    return stamp


def _rebuilt(path: Path, weights: Any, stamp: dict[str, Any], own: type[Learner] | None) -> Learner:
    """A learner that holds these weights, and answers as the one that saved them did."""
    role = stamp["role"]
    untouched = stamps.digest(weights) == stamp["digests"][role]
    for built in _candidates(stamp, own):
        problem = _misfit(built, role, weights)
        if not problem and not untouched:
            note(f"The weights in {path.name} were changed after training, so are not checked.")
            return built
        if not (problem := problem or stamps.disagreement(built, stamp)):
            return built
    raise UserError(
        f"Today's code does not compute the {role} that trained {path}: {problem}. "
        + _cause(stamp, own)
    )


def _candidates(stamp: dict[str, Any], own: type[Learner] | None) -> Iterator[Learner]:
    settings = validate(stamp["settings"] | {"device": "cpu"})
    state_size, action_size = stamp["sizes"]
    task = Task(stamp["environment"], state_size, action_size, 1, Offers(**stamp["offers"]))
    params, layers = settings.agent_params, "actor_layers and critic_layers"
    check_memory({layers: Learner.floats(params, task)[layers] // 4})
    own = own or (NAMED.get(stamp["learner"]["digest"]) if stamp["learner"] else None)
    if not own:
        settings = settings.model_copy(update={"learner_params": {}})
        yield _networks_alone(settings, task)
    if own or stamp["edits"]:
        with seeded(0):
            built = learner_class(params, own)(settings, task)
        yield built


def _networks_alone(settings: Settings, task: Task) -> Learner:
    """A stock learner without its optimizers, whose import takes torch seconds."""
    built: Any = object.__new__(learner_class(settings.agent_params))
    with seeded(0):
        Learner.__init__(built, settings, task)
        built.actor, built.critic = built.make_actor().eval(), built.make_critic().eval()
    return built


def _misfit(learner: Learner, role: str, weights: Any) -> str | None:
    try:
        learner.saved_networks()[role].eval().load_state_dict(weights)
    except RuntimeError as error:
        return str(error).splitlines()[1].strip(" \t.")
    return None


def _cause(stamp: dict[str, Any], own: type[Learner] | None) -> str:
    from ..variants.edits import Edits

    if trained := stamp["learner"]:
        if not own and trained["digest"] not in NAMED:
            name = trained["name"]
            return (
                f"It was trained by the learner {name}, whose code runs only if you name it: "
                f"--learner FILE.py:{name}, or learner={name}."
            )
        if own and digest_of(own) != trained["digest"]:
            return f"{own.__name__} is not the code of {trained['name']} as it was then."
    elif own:
        return f"It was trained without {own.__name__}: leave the learner out."
    then, now = stamp["edits"], Edits()()
    if differing := sorted(name for name in then | now if then.get(name) != now.get(name)):
        return f"Changed since then: {', '.join(differing)}. Put that code back, or train anew."
    return "Some code that it calls has changed: put that back, or train anew."
