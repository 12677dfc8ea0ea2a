"""Our own checkpoints. They load through the code that trained them, and prove it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unity_reacher.paths import user_path

from ..envs.task import Offers, Task
from ..errors import UserError, note
from ..learner import Learner
from ..own.adapter import Adapter
from ..own.edits import edits
from ..own.loading import NAMED, digest_of, how_to_name
from ..settings.loading import stored
from ..settings.schema import OWN, Settings
from ..support.machine import check_memory
from ..support.seeding import seeded
from ..variants.sizes import LAYERS, numbers_held
from ..variants.table import stock_learner
from . import stamps

ACTOR_FILE, CRITIC_FILE = "checkpoint_actor.pth", "checkpoint_critic.pth"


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


def rebuilt(path: Path, weights: Any, stamp: dict[str, Any], own: type[Learner] | None) -> Learner:
    """A learner that holds these weights, and answers as the one that saved them did."""
    role = stamp["role"]
    own = own or (NAMED.get(stamp["learner"]["digest"]) if stamp["learner"] else None)
    untouched = stamps.digest(weights) == stamp["digests"][role]
    for built in _candidates(stamp, own):
        problem = misfit(built, role, weights)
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
    settings = stored(stamp["settings"] | {"device": "cpu"})
    state_size, action_size = stamp["sizes"]
    arms = (stamp["learner"] or {}).get("arms", 1)  # a reader's agent may work with no other number
    task = Task(stamp["environment"], state_size, action_size, arms, Offers(**stamp["offers"]))
    params = settings.agent_params
    check_memory({LAYERS: numbers_held(params, task)[LAYERS] // 4})
    if not own:
        settings = settings.model_copy(update={OWN: {}})
        yield networks_alone(settings, task)
    if own or stamp["edits"]:
        with seeded(0):
            built = (own or stock_learner(params))(settings, task)
        if isinstance(built, Adapter):  # its own code may have chosen a GPU
            built.actor.cpu(), built.critic.cpu()
            built.device = "cpu"
        yield built


def networks_alone(settings: Settings, task: Task) -> Learner:
    """A stock learner without its optimizers, whose import takes torch seconds."""
    built: Any = object.__new__(stock_learner(settings.agent_params))
    with seeded(0):
        Learner.__init__(built, settings, task)
        built.actor, built.critic = built.make_actor().eval(), built.make_critic().eval()
    return built


def misfit(learner: Learner, role: str, weights: Any) -> str | None:
    try:
        learner.saved_networks()[role].eval().load_state_dict(weights)
    except RuntimeError as error:
        return str(error).splitlines()[1].strip(" \t.")
    return None


def _cause(stamp: dict[str, Any], own: type[Learner] | None) -> str:
    if trained := stamp["learner"]:
        if not own:
            return (
                f"It was trained by the learner {trained['name']}, whose code runs only if you "
                f"name it: {how_to_name(trained)}"
            )
        if digest_of(own) != trained["digest"]:
            return f"{own.__name__} is not the code of {trained['name']} as it was then."
    elif own:
        return f"It was trained without {own.__name__}: leave the learner out."
    then, now = stamp["edits"], edits()
    if differing := sorted(name for name in then | now if then.get(name) != now.get(name)):
        return f"Changed since then: {', '.join(differing)}. Put that code back, or train anew."
    return "Some code that it calls has changed: put that back, or train anew."
