"""Putting a new learner where a run's last whole episode left the old one."""

from typing import Any, NamedTuple

from ..errors import UserError, as_typed
from ..learner import Learner
from . import format_1, stamps, tensors
from .run import RESUME, Run
from .scores import Episode
from .state import Restore
from .warm_start import load_weights


class Restored(NamedTuple):
    best: dict[str, stamps.Weights]
    snapshots: dict[str, Any]  # which a kill may have kept from their files
    notes: list[str]


def check_state(run: Run) -> None:
    """Refuse to begin again where something has been learned."""
    if (run.folder / RESUME).exists():
        return
    digests = {stamps.digest(tensors.load(path)) for path in run.snapshots.values()}
    if run.history or len(digests) > 1 or run.snapshots.keys() == {"best", "last"}:
        raise UserError(
            f"{run.folder / RESUME} is missing, so this run cannot continue. To begin a new run "
            f"from its weights: {as_typed('start_from', run.folder)}"
        )


def restore(run: Run, learner: Learner) -> Restored:
    """Fill the learner, and the run's history."""
    path = run.folder / RESUME
    if not path.exists():
        return Restored({}, {}, [])
    state = tensors.load(path)
    try:
        if "format" in state:
            Restore(learner, state["learner"])
        else:
            format_1.restore(learner, state["learner"])
    except (LookupError, RuntimeError, ValueError) as error:
        raise UserError(
            f"{path} does not fit the run's settings and code: were they edited? "
            + " ".join(str(error).split())[:300]
        ) from None
    history = run.with_steps([Episode(*row) for row in state["history"]])
    if len(run.history) <= len(history):
        run.history = history
        return Restored(state["best"], state.get("snapshots", {}), [])
    # Formats 1 and 2 wrote scores and checkpoints past their last saved state. Those stand.
    load_weights(run.checkpoint, learner)
    best = {role: tensors.load(run.folder / f"best_{role}.pth") for role in ("actor", "critic")}
    text = (
        f"It goes on from the weights of episode {len(run.history)}, but its buffer and optimizers "
        f"were last saved at episode {len(history)}, so the scores will differ from an unbroken "
        "run's."
    )
    return Restored(best, {}, [text])
