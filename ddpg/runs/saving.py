"""Saving a run as it trains, so that however it stops, it goes on from its last whole episode.

After each episode, all that the run holds is copied in memory. That copy goes to `resume.pt` when
training stops, and meanwhile as often as is cheap. Every other file is written after `resume.pt`
and from the same copy, so none ever shows an episode that resuming would lose.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import note
from ..learner import Learner
from ..support.files import write_atomically
from ..support.interrupts import uninterrupted
from ..support.tables import to_csv
from . import stamps, tensors
from .board import Board
from .resuming import restore
from .run import FORMAT, HISTORY, MILESTONES, RESUME, SCORES, SNAPSHOTS, Run
from .scores import Episode, write_history
from .state import Capture

LOG, CURVE = "train.log", "curve.png"
CHEAP = 0.05  # seconds: a save that takes less is made after every episode
SAVING_SHARE = 0.1  # of the time, for what a save takes beyond that
CURVE_EVERY = 60.0  # seconds

Networks = dict[str, stamps.Weights]


class Kept(NamedTuple):
    """A run as a whole episode left it."""

    history: list[Episode]
    learner: dict[str, Any] | None  # None once it is in `resume.pt`
    last: Networks
    best: Networks
    snapshots: dict[str, Networks]  # those that are not in their files yet


class Recorder:
    """Making one changes no file. `facts` go into the run's record when it is entered."""

    def __init__(self, run: Run, learner: Learner, facts: Mapping[str, Any], again: str) -> None:
        """`again` is what the user named the learner by, if they named one."""
        self.run, self.learner, self.facts, self.again = run, learner, facts, again
        self.board: Board | None = None
        self.restored = restore(run, learner)
        self.saved = len(run.history)
        self.next_save, self.next_curve = 0.0, time.perf_counter() + CURVE_EVERY

    def __enter__(self) -> Self:
        run, (best, snapshots, notes) = self.run, self.restored
        with self._writing():
            if run.history:  # before the record says that it is there
                write_history(run.folder / HISTORY, run.history)
            run.record(**self.facts)
            last = self._weights()
            if not run.history:
                snapshots = {
                    "start" if run.settings.trainer_params.start_from else "untrained": last
                }
            self.kept = Kept(list(run.history), None, last, best or last, snapshots)
            self._save()
            if run.settings.trainer_params.tensorboard:
                self.board = Board(run.folder, run.history)
        self._log(f"from episode {len(run.history) + 1} on: {run.environment}")
        for text in notes:
            self.note(text)
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._writing():
            try:
                self._save()
            finally:
                self.run.history = self.kept.history[: self.saved]
                if self.board:
                    self.board.close()
            self._save_curve()
            stopped = error and not isinstance(error, GeneratorExit)
            self._log(f"stopped by {error!r}" if stopped else self.run.summary())

    def add(self, episode: Episode, states: np.ndarray) -> None:
        """An episode is whole. `states` are some that it met."""
        with self._writing():
            kept, last, capture = self.kept, self._weights(states), Capture(self.learner)
            record = max(self.run.scores, default=float("-inf"))
            passed = {f"passed {n}": last for n in MILESTONES if record < n <= episode.score}
            best = last if episode.score > record else kept.best
            history = [*kept.history, episode]
            self.kept = Kept(history, capture.tree, last, best, kept.snapshots | passed)
            self.run.history = list(history)
            began = time.perf_counter()
            if began >= self.next_save:
                self._save()
                self.next_save = began + (time.perf_counter() - began - CHEAP) / SAVING_SHARE
            self._log(f"episode {episode.episode}: score {episode.score:.2f}")
            if self.board:
                self.board.add(episode)
            for place, kind in capture.lost.items():
                self.note(f"self.{place}, a {kind}, cannot be saved: a resumed run makes it anew.")
        if began >= self.next_curve:
            with self._writing():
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
            with uninterrupted():
                yield
        except OSError as error:
            self._log(f"stopped by {error!r}")
            raise self.run.cannot_write(error, self.saved, self.again) from error

    def _weights(self, states: np.ndarray | None = None) -> Networks:
        keys = "environment", "sizes", "offers", "settings", "learner", "edits"
        return stamps.stamped(self.learner, {key: self.run.about[key] for key in keys}, states)

    def _save(self) -> None:
        kept, folder = self.kept, self.run.folder
        if kept.learner is not None:
            state = {"format": FORMAT, "history": [tuple(episode) for episode in kept.history]}
            state |= {"learner": kept.learner, "best": kept.best, "snapshots": kept.snapshots}
            tensors.save(folder / RESUME, state)
            self.kept, self.saved = kept._replace(learner=None), len(kept.history)
        for name, networks in kept.snapshots.items():
            path = folder / SNAPSHOTS[name]
            tensors.save(path.with_stem(f"{path.stem}_critic"), networks["critic"])
            tensors.save(path, networks["actor"])
        self.kept = self.kept._replace(snapshots={})
        for prefix, networks in (("checkpoint", kept.last), ("best", kept.best)):
            for role, weights in networks.items():
                tensors.save(folder / f"{prefix}_{role}.pth", weights)
        write_history(folder / HISTORY, kept.history)
        self._save_copy(SCORES, to_csv(Episode._fields, kept.history))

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
        if not self.run.is_new:  # or the folder would seem to be in use
            with suppress(OSError), (self.run.folder / LOG).open("a", encoding="utf-8") as file:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=file)
