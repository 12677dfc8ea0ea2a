"""What the course asks to be handed in, for one run: a report, pictures and two checkpoints."""

import json
import os
from pathlib import Path

from unity_reacher.paths import user_path

from ...checkpoints import load_actor
from ...errors import UserError, described, note
from ...evaluation import Evaluation, evaluate
from ...own.loading import Named
from ...runs.run import SETTINGS, Run
from ...runs.weights import ACTOR_FILE, CRITIC_FILE
from ...settings.loading import changed
from ...support.figures import to_png
from ..plots import diagnostics, score_curve
from ..replay import Replay
from . import sections
from .archive import zip_hand_in
from .document import NAME, Document, has_own_words

__all__ = ["write_report", "zip_hand_in"]

TEST_ARMS = 200  # for one episode, on the simulator
TEST_EPISODES = 5  # elsewhere: of a Unity build's own arms, or of 20 copies of a Gymnasium task


def write_report(run: Run | str | Path, out: str | Path, learner: Named = None) -> Path:
    """Write `Report.md` and its files into `out`. What you have written there is kept."""
    run, out = Run(os.fspath(run)), user_path(out)
    if not run.history:
        raise UserError(f"{run.folder} has no whole episode to report")
    if out.is_file():
        raise UserError(f"{out} is a file: choose a folder for the report")
    if not run.is_done:  # it is reported, and repeated, for as long as it really ran
        run.settings = changed(run.settings, episodes=len(run.history), steps=None)
    try:
        document = Document(out)
        path = document.write(*_contents(run, learner))
    except OSError as error:
        raise UserError(f"The report was not written. {described(error)}") from error
    if not document.text:
        _point_to_earlier_words(run)
    return path


def _contents(run: Run, learner: Named) -> tuple[dict[str, str], dict[str, bytes]]:
    """The parts of the text, and the files beside it."""
    files = {name: _read(run.folder / name) for name in (ACTOR_FILE, CRITIC_FILE)}
    files[SETTINGS] = (json.dumps(run.settings_file(), indent=2) + "\n").encode()
    files["curve.png"] = to_png(score_curve(run))
    files["losses.png"] = to_png(diagnostics(run))
    actor, env = load_actor(run.checkpoint, learner=learner), run.settings.env_params
    test: Evaluation | str
    try:
        if env.gym_id or env.unity:
            test = evaluate(actor, episodes=TEST_EPISODES)
        else:
            test = evaluate(actor, arms=TEST_ARMS)
        if run.offers.scene:
            files["replay.gif"] = Replay({"last actor": actor}, run.settings).animation("gif")
    except UserError as error:  # its environment is not on this machine
        test = str(error)
    parts = {
        "result": sections.result(run, test, "replay.gif" in files),
        "algorithm": sections.algorithm(run),
        "networks": sections.networks(run),
        "hyperparameters": sections.hyperparameters(run),
        "files": sections.files(run),
    }
    return parts, files


def _point_to_earlier_words(run: Run) -> None:
    """Earlier notebooks put each run's report into its own folder, so each began blank."""
    if written := list(filter(has_own_words, run.folder.parent.glob(f"*/report/{NAME}"))):
        last = max(written, key=lambda path: path.stat().st_mtime)
        note(f"You wrote in {last} before. To keep those words, write this report in its folder.")


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise UserError(f"{path} is missing, and the report needs it")
    return path.read_bytes()
