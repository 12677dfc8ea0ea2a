"""Saving a run as it trains, so that however it stops, it can go on exactly.

`resume.pt` is the one source of truth: the learner and the history at the end of an episode.
The other files are copies for people, and may be a few episodes ahead of it after Ctrl-C.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, Self

from ..errors import UserError
from ..learner import Learner
from ..show.plots import score_curve, to_png
from ..support.files import write_atomically
from ..support.tables import to_csv
from . import tensors
from .run import MILESTONES, SCORES, SNAPSHOTS, Run
from .scores import Episode
from .weights import weights_of

RESUME, LOG, CURVE = "resume.pt", "train.log", "curve.png"
SAVING_SHARE = 0.02  # of the time spent training
CURVE_EVERY = 60.0  # seconds


class Recorder:
    def __init__(self, run: Run, learner: Learner, episodes: int | None = None) -> None:
        self.run, self.learner = run, learner
        self.last = self.best = self._weights()
        self.between_episodes = True
        self.next_save, self.next_curve = 0.0, time.perf_counter() + CURVE_EVERY
        if episodes is not None:
            run.extend(episodes)
        self._restore()
        self.saved = len(run.history)

    def __enter__(self) -> Self:
        if not self.run.history:
            tensors.save(self.run.folder / SNAPSHOTS["untrained"], self.last["actor"])
        self._log(f"from episode {len(self.run.history) + 1} on: {self.run.environment}")
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if self.between_episodes and self.saved < len(self.run.history):
                self._save_state()
            self._save_results()
            self._save_curve()
            self._log(f"stopped by {error!r}" if error else self.run.summary())
        except OSError as failure:
            error = failure
        if isinstance(error, OSError):
            with suppress(OSError):
                self._log(f"stopped by {error!r}")
            raise UserError(
                f"Cannot write in {self.run.folder}: {error.strerror or error}. What was saved is "
                f"intact. Make room, then continue: ddpg train --resume {self.run.folder}"
            ) from error

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Marks an episode. If it is broken off, the learner is in no state to be saved."""
        self.between_episodes = False
        yield
        self.between_episodes = True

    def add(self, episode: Episode) -> None:
        record = max((past.score for past in self.run.history), default=float("-inf"))
        self.last = self._weights()
        if episode.score > record:
            self.best = self.last
        for score in MILESTONES:
            if record < score <= episode.score:
                tensors.save(self.run.folder / SNAPSHOTS[f"passed {score}"], self.last["actor"])
        self.run.history.append(episode)
        self._log(f"episode {episode.episode}: score {episode.score:.2f}")
        began = time.perf_counter()
        if began >= self.next_save:
            self._save_state()
            self._save_results()
            self.next_save = began + (time.perf_counter() - began) / SAVING_SHARE
        if began >= self.next_curve:
            self._save_curve()
            self.next_curve = began + CURVE_EVERY

    def _weights(self) -> dict[str, Any]:
        networks = {"actor": self.learner.actor, "critic": self.learner.critic}
        return {k: weights_of(net, self.run.environment) for k, net in networks.items()}

    def _restore(self) -> None:
        path = self.run.folder / RESUME
        if not path.exists():
            if self.run.history:
                raise UserError(f"{path} is missing, so this run cannot continue")
            return
        state = tensors.load(path)
        try:
            self.learner.load_state_dict(state["learner"])
        except (KeyError, RuntimeError, ValueError):
            raise UserError(f"{path} does not fit the run's settings: were they edited?") from None
        self.run.history = [Episode(*row) for row in state["history"]]
        self.last, self.best = self._weights(), state["best"]

    def _save_state(self) -> None:
        history = [tuple(episode) for episode in self.run.history]
        state = {"learner": self.learner.state_dict(), "history": history, "best": self.best}
        tensors.save(self.run.folder / RESUME, state)
        self.saved = len(history)

    def _save_results(self) -> None:
        for prefix, weights in (("checkpoint", self.last), ("best", self.best)):
            for name, state in weights.items():
                tensors.save(self.run.folder / f"{prefix}_{name}.pth", state)
        rows = self.run.history if self.saved else []  # scores promise a state to resume from
        write_atomically(self.run.folder / SCORES, to_csv(Episode._fields, rows))

    def _save_curve(self) -> None:
        if self.run.history:
            write_atomically(self.run.folder / CURVE, to_png(score_curve(self.run)))

    def _log(self, message: str) -> None:
        with (self.run.folder / LOG).open("a", encoding="utf-8") as file:
            print(time.strftime("%Y-%m-%d %H:%M:%S"), message, file=file)
