"""Saving a run as it trains, so that however it stops, it can go on exactly.

`resume.pt` holds the learner and the history at the end of an episode. The checkpoints and
`history.json` may be a few episodes ahead of it after Ctrl-C. The rest are copies for people.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from ..errors import UserError, note
from ..learner import Learner
from ..support.files import quoted, write_atomically
from ..support.tables import to_csv
from . import format_1, stamps, tensors
from .board import Board
from .run import FORMAT, HISTORY, MILESTONES, RESUME, SCORES, SNAPSHOTS, Run
from .scores import Episode, write_history
from .state import Capture, Restore

LOG, CURVE = "train.log", "curve.png"
SAVING_SHARE = 0.02  # of the time spent training
CURVE_EVERY = 60.0  # seconds


def check_state(run: Run) -> None:
    """Refuse to begin again where something has been learned."""
    if (run.folder / RESUME).exists():
        return
    digests = {stamps.digest(tensors.load(path)) for path in run.snapshots.values()}
    if run.history or len(digests) > 1 or run.snapshots.keys() == {"best", "last"}:
        raise UserError(
            f"{run.folder / RESUME} is missing, so this run cannot continue. To begin a new run "
            f"from its weights: --start-from {quoted(run.folder)}"
        )


class Recorder:
    """Making one changes no file. `facts` go into the run's record when it is entered."""

    def __init__(self, run: Run, learner: Learner, facts: Mapping[str, Any]) -> None:
        self.run, self.learner, self.facts = run, learner, facts
        self.best: dict[str, stamps.Weights] = {}
        self.board: Board | None = None
        self.between_episodes = True
        self.next_save, self.next_curve = 0.0, time.perf_counter() + CURVE_EVERY
        if (run.folder / RESUME).exists():
            self._restore(run.folder / RESUME)
        self.saved = len(run.history)

    def __enter__(self) -> Self:
        run = self.run
        with self._writing():
            if run.history:  # before the record says that it is there
                write_history(run.folder / HISTORY, run.history)
            run.record(**self.facts)
            self.last = self._weights()
            self.best = self.best or self.last
            if not run.history:
                self._snapshot("start" if run.settings.trainer_params.start_from else "untrained")
            if run.settings.trainer_params.tensorboard:
                self.board = Board(run.folder, run.history)
            self._log(f"from episode {len(run.history) + 1} on: {run.environment}")
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._writing():
            if self.board:
                self.board.close()
            if self.between_episodes and self.saved < len(self.run.history):
                self._save_state()
            self._save_results()
            self._save_curve()
            stopped = error and not isinstance(error, GeneratorExit)
            self._log(f"stopped by {error!r}" if stopped else self.run.summary())

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Marks an episode. If it is broken off, the learner is in no state to be saved."""
        self.between_episodes = False
        yield
        self.between_episodes = True

    def add(self, episode: Episode, states: np.ndarray) -> None:
        """`states` are some that the episode met."""
        record = max(self.run.scores, default=float("-inf"))
        self.last = self._weights(states)
        if episode.score > record:
            self.best = self.last
        self.run.history.append(episode)
        with self._writing():
            for score in MILESTONES:
                if record < score <= episode.score:
                    self._snapshot(f"passed {score}")
            self._log(f"episode {episode.episode}: score {episode.score:.2f}")
            if self.board:
                self.board.add(episode)
            began = time.perf_counter()
            if began >= self.next_save:
                self._save_state()
                self._save_results()
                self.next_save = began + (time.perf_counter() - began) / SAVING_SHARE
            if began >= self.next_curve:
                self._save_curve()
                self.next_curve = began + CURVE_EVERY

    def note(self, text: str) -> None:
        """Say it once in a run's life, and keep it in the log and the record."""
        if text not in (notes := self.run.about.get("notes", [])):
            note(text)
            self._log(f"note: {text}")
            self.record(notes=[*notes, text])

    def advise(self, kind: str, text: str) -> None:
        note(text, "Advice")
        self._log(f"advice: {text}")
        self.record(advice=self.run.advice | {kind: text})

    def record(self, **facts: Any) -> None:
        with self._writing():
            self.run.record(**facts)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            folder = self.run.folder
            self._log(f"stopped by {error!r}")
            cure = "Close what holds it open" if isinstance(error, PermissionError) else "Make room"
            raise UserError(
                f"Cannot write in {folder}: {error.strerror or error}. What was saved is intact. "
                f"{cure}, then continue: ddpg train --resume {quoted(folder)}"
            ) from error

    def _weights(self, states: np.ndarray | None = None) -> dict[str, stamps.Weights]:
        keys = "environment", "sizes", "offers", "settings", "learner", "edits"
        return stamps.stamped(self.learner, {key: self.run.about[key] for key in keys}, states)

    def _snapshot(self, name: str) -> None:
        path = self.run.folder / SNAPSHOTS[name]
        tensors.save(path.with_stem(f"{path.stem}_critic"), self.last["critic"])
        tensors.save(path, self.last["actor"])

    def _restore(self, path: Path) -> None:
        state = tensors.load(path)
        try:
            if "format" in state:
                Restore(self.learner, state["learner"])
            else:
                format_1.restore(self.learner, state["learner"])
        except (LookupError, RuntimeError, ValueError) as error:
            raise UserError(
                f"{path} does not fit the run's settings and code: were they edited? "
                + " ".join(str(error).split())[:300]
            ) from None
        self.run.history = [Episode(*row) for row in state["history"]]
        self.best = state["best"]

    def _save_state(self) -> None:
        history, learner = [tuple(episode) for episode in self.run.history], Capture(self.learner)
        state = {"format": FORMAT, "learner": learner.tree, "history": history, "best": self.best}
        tensors.save(self.run.folder / RESUME, state)
        self.saved = len(history)
        for place, kind in learner.lost.items():
            self.note(f"self.{place}, a {kind}, cannot be saved: a resumed run makes it anew.")

    def _save_results(self) -> None:
        for prefix, weights in (("checkpoint", self.last), ("best", self.best)):
            for name, state in weights.items():
                tensors.save(self.run.folder / f"{prefix}_{name}.pth", state)
        write_history(self.run.folder / HISTORY, self.run.history)
        self._save_copy(SCORES, to_csv(Episode._fields, self.run.history))

    def _save_curve(self) -> None:
        from ..support.figures import to_png
        from .curve import score_curve

        if self.run.history:
            self._save_copy(CURVE, to_png(score_curve(self.run)))

    def _save_copy(self, name: str, content: bytes | str) -> None:
        try:
            write_atomically(self.run.folder / name, content)
        except PermissionError:  # Windows, while another program has the file open
            self.note(f"{name} was open elsewhere, so may be behind. {HISTORY} has every score.")

    def _log(self, message: str) -> None:
        with suppress(OSError), (self.run.folder / LOG).open("a", encoding="utf-8") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=file)
