"""Which code trains a run: recorded when it begins, and checked when it goes on."""

from typing import Any

from ..errors import UserError, as_typed, in_notebook
from ..learner import Learner
from ..own.adapter import Adapter
from ..own.edits import edits
from ..own.importing import source_of
from ..own.loading import digest_of, how_to_name
from ..settings.schema import MAX_EPISODES, OWN, AgentParams
from ..variants.table import NAMES, stock_learner
from ..variants.unused import unused_keys
from .run import Run

_NO_EFFECT = ("mode", "checkpoint", "out", "tensorboard", "fast_update", "window", "real_time", OWN)


def describe(
    learner: Learner, own: type[Learner] | None, changes: dict[str, str]
) -> dict[str, Any]:
    """For the run's record."""
    task, source = learner.task, source_of(own) if own else None
    return {
        "arms": task.arms,
        "sizes": [task.state_size, task.action_size],
        "offers": task.offers._asdict(),
        "learner": own
        and {
            "name": own.__name__,
            "digest": digest_of(own),
            "file": source.file.name if source else None,
            "about": " ".join((own.__doc__ or "").split())[:1000],
            "base": next((name for kind, name in NAMES.items() if issubclass(own, kind)), None),
            **(learner.described() if isinstance(learner, Adapter) else {}),
        },
        "edits": changes,
        "networks": {role: str(net)[:20_000] for role, net in learner.saved_networks().items()},
    }


def learner_name(run: Run) -> str:
    own = run.about.get("learner")
    name = own["name"] if own else stock_name(run.settings.agent_params)
    return f"{name}, edited" if run.about.get("edits") else name


def settings_used(run: Run) -> dict[str, Any]:
    """The settings that had an effect on a run's scores, its learner's own among them."""
    idle = {*run.about.get("unused", unused_keys(run.settings)), *_NO_EFFECT}
    general = run.settings.general_params
    idle |= {"episodes"} if general.episodes == MAX_EPISODES else set()
    values = run.settings.record()
    theirs = {key: v for key, v in (run.own_hyperparameters or {}).items() if v is not None}
    return {key: v for key, v in values.items() if key not in idle} | theirs | values.get(OWN, {})


def stock_name(params: AgentParams) -> str:
    return NAMES[stock_learner(params)]


def check_same_learner(run: Run, own: type[Learner] | None) -> None:
    trained = run.about.get("learner")
    if trained and (not own or own.__name__ != trained["name"]):
        name = trained["name"]
        cure = f"Name it: {how_to_name(trained)}"
        if in_notebook() and not trained["file"]:
            cure = f"Run the cell that defines it, and then: {run.how_to_resume(name)}"
        raise UserError(
            f"{run.folder} was trained by the learner {name}, and goes on only with it. {cure}"
        )
    if own and not trained:
        raise UserError(
            f"{run.folder} was trained without {own.__name__}, and a resumed run keeps its "
            f"learner. To begin a new run from its weights: {as_typed('start_from', run.folder)}"
        )


def check_edits_remain(run: Run) -> None:
    if gone := sorted(run.about.get("edits", {}).keys() - edits().keys()):
        raise UserError(
            f"{run.folder} was trained with changes to {', '.join(gone)}, which are not in force "
            f"now. Make them again, or begin a new run: {as_typed('start_from', run.folder)}"
        )


def code_changes(about: dict[str, Any], facts: dict[str, Any]) -> list[str]:
    """What is other code now than when a run last trained. `about` is its record then."""
    then, now = about.get("edits", {}), facts["edits"]
    # Format 2 took its digests of code in memory another way, so only its files' compare.
    alike = about["format"] > 2
    changes = [
        name
        for name in now
        if name not in then or (now[name] != then[name] and (alike or name.endswith(".py")))
    ]
    own = facts["learner"]
    if own and own["digest"] != about["learner"]["digest"] and (alike or own["file"]):
        changes.append(own["name"])
    return changes
