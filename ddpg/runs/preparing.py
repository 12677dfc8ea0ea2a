"""All that can refuse a run, done before any file is made or changed."""

from typing import Any

from ..envs import trust
from ..envs.task import Task
from ..errors import UserError, as_typed, note
from ..learner import Learner
from ..own.adapter import RESUME, Adapter
from ..own.edits import check_current, edits
from ..own.unheard import heard
from ..settings.loading import changed
from ..settings.schema import Settings
from ..support.machine import check_device, has_device
from ..variants.table import make_learner
from ..variants.unused import changed_keys, declared
from . import board, origin
from .resuming import check_state
from .run import Run
from .warm_start import start_from


def check_may_train(run: Run, own: type[Learner] | None) -> None:
    """What can be refused without starting an environment."""
    check_current()
    if not run.is_new:
        run.check_resumable()
        origin.check_same_learner(run, own)
        check_state(run)
        trust.check(run.settings.env_params, run.folder)
        device = run.settings.general_params.device
        if device == run.about.get("settings", {}).get("device") and not has_device(device):
            note(f"This run trained on {device!r}, which is not here, so it continues on the CPU.")
            run.settings = changed(run.settings, device="cpu")
    check_device(run.settings.general_params.device)
    if run.settings.trainer_params.tensorboard:
        board.check_installed()


def new_learner(
    run: Run, settings: Settings, task: Task, own: type[Learner] | None
) -> tuple[Learner, dict[str, Any], list[str]]:
    """The untrained learner, the facts for the run's record, and the notes for the user."""
    if run.about.get("arms", task.arms) != task.arms:
        raise UserError(
            f"A resumed run keeps its settings, and arms is {run.about['arms']} in {run.folder}, "
            f"not {task.arms}"
        )
    learner = make_learner(settings, task, own)
    in_force, notes = heard(type(learner), edits())
    unused, unsure = declared(settings, type(learner), in_force)
    facts = origin.describe(learner, own, in_force)
    facts |= {"unused": sorted(unused), "unsure": sorted(unsure)}
    if not run.is_new:
        origin.check_edits_remain(run)
    if (source := settings.trainer_params.start_from) and not run.history:
        notes.append(start_from(source, learner))
    if run.is_new:
        notes += _asked_in_vain(run.settings, unused, unsure)
    if isinstance(learner, Adapter):
        resumed = f"Resumed after episode {len(run.history)}. {RESUME}"
        notes += [resumed] if run.history else learner.notes()
    return learner, facts, notes


def _asked_in_vain(asked: Settings, unused: set[str], unsure: set[str]) -> list[str]:
    general, notes = asked.general_params, []
    if "checkpoint" in general.model_fields_set and not asked.trainer_params.start_from:
        notes.append(
            "checkpoint names what a test plays, so this run starts from scratch. "
            f"To start from its weights: {as_typed('start_from', general.checkpoint)}"
        )
    if idle := changed_keys(asked, unused):
        notes.append(f"These settings have no effect on this run: {', '.join(idle)}.")
    if doubtful := changed_keys(asked, unsure):
        notes.append(f"These settings count only if your code reads them: {', '.join(doubtful)}.")
    return notes
