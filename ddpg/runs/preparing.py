"""All that can refuse a run, done before any file is made or changed."""

from typing import Any

from ..envs import fitted, trust
from ..envs.task import Task
from ..errors import UserError
from ..learner import Learner
from ..support.files import quoted
from ..support.machine import check_device
from ..variants.table import make_learner, suited
from . import board, origin
from .run import Run
from .saving import check_state
from .warm_start import start_from


def settle(run: Run, episodes: int | None, own: type[Learner] | None) -> None:
    """What needs no environment: the run's length, its learner, and what it asks of the machine."""
    if not run.is_new:
        run.check_resumable()
        origin.check_same_learner(run, own)
        check_state(run)
        trust.check(run.settings.env_params, run.folder)
    run.settings = suited(run.settings, own)
    run.extend(run.settings.general_params.episodes if episodes is None else episodes)
    check_device(run.settings.general_params.device)
    if run.settings.trainer_params.tensorboard:
        board.check_installed()


def prepare(
    run: Run, task: Task, own: type[Learner] | None, edits: dict[str, str]
) -> tuple[Learner, dict[str, Any], list[str]]:
    """The learner, the facts for the run's record, and the notes for the user."""
    if run.about.get("arms", task.arms) != task.arms:
        raise UserError(
            f"A resumed run keeps its settings, and arms is {run.about['arms']} in {run.folder}, "
            f"not {task.arms}"
        )
    run.settings = settings = fitted(run.settings, task)
    learner, notes = make_learner(settings, task, own), []
    facts = origin.describe(learner, own, edits)
    if not run.is_new and (changes := origin.code_changes(run, facts)) and run.history:
        episode = len(run.history) + 1
        notes.append(f"From episode {episode} on, the code differs: {', '.join(changes)}.")
    if (source := settings.trainer_params.start_from) and not run.history:
        notes.append(start_from(source, learner))
    checkpoint = settings.general_params.checkpoint
    if run.is_new and not source and "checkpoint" in settings.general_params.model_fields_set:
        notes.append(
            "checkpoint names what a test plays, so this run starts from scratch. "
            f"To start from its weights: --start-from {quoted(checkpoint)}"
        )
    return learner, facts, notes
