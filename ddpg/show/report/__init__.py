"""What the course asks to be handed in, for one run: a report, pictures and two checkpoints."""

import os
from pathlib import Path

from unity_reacher.paths import user_path

from ...checkpoints import load_actor
from ...errors import UserError
from ...evaluation import Evaluation, evaluate
from ...own.loading import Named, resolve
from ...runs.run import SETTINGS, Run
from ...runs.weights import ACTOR_FILE, CRITIC_FILE
from ...support.figures import to_png
from ..plots import diagnostics, score_curve
from ..replay import Replay
from . import sections
from .document import Document

TEST_ARMS = 200  # on the simulator; elsewhere, the run's own number


def write_report(run: Run | str | Path, out: str | Path, learner: Named = None) -> Path:
    """Write `Report.md` and its files into `out`. What you have written there is kept."""
    run, out = Run(os.fspath(run)), user_path(out)
    if not run.history:
        raise UserError(f"{run.folder} has no whole episode to report")
    if out.is_file():
        raise UserError(f"{out} is a file: choose a folder for the report")
    document, own = Document(out), resolve(learner)
    files = {name: _read(run.folder / name) for name in (ACTOR_FILE, CRITIC_FILE)}
    files[SETTINGS] = (run.settings.portable().model_dump_json(indent=2) + "\n").encode()
    files["curve.png"] = to_png(score_curve(run))
    files["losses.png"] = to_png(diagnostics(run))
    actor, env = load_actor(run.checkpoint, learner=own), run.settings.env_params
    test: Evaluation | str
    try:
        test = evaluate(actor, arms=env.arms if env.gym_id or env.unity else TEST_ARMS)
        if run.offers.scene:
            files["replay.gif"] = Replay({"last actor": actor}, run.settings).animation("gif")
    except UserError as error:  # its environment is not on this machine
        test = str(error)
    blocks = {
        "result": sections.result(run, test, "replay.gif" in files),
        "algorithm": sections.algorithm(run),
        "networks": sections.networks(run),
        "hyperparameters": sections.hyperparameters(run),
        "files": sections.files(run),
    }
    return document.write(blocks, files)


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise UserError(f"{path} is missing, and the report needs it")
    return path.read_bytes()
