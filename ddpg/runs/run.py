"""A run's folder: its settings, scores and weights, and who may write there."""

import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from .. import __version__
from ..envs import env_name
from ..errors import UserError
from ..settings.loading import changed, load_settings
from ..settings.schema import Settings
from ..support.files import PARTIAL, read_json, write_json
from .scores import Episode, read_scores, verdict
from .weights import ACTOR_FILE

FORMAT = 1
SETTINGS, ABOUT, SCORES, LOCK = "settings.json", "run.json", "scores.csv", ".lock"
MILESTONES = (10, 20, 30)
SNAPSHOTS = {
    "untrained": "snapshots/untrained.pth",
    **{f"passed {score}": f"snapshots/passed_{score}.pth" for score in MILESTONES},
    "best": "best_actor.pth",
    "last": ACTOR_FILE,
}


class Run:
    """`Run(folder)` opens a run, to read or to continue. `Run.new(settings)` prepares one."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        self._new = self._named_for_me = False
        if not (self.folder / ABOUT).is_file() or not (self.folder / SETTINGS).is_file():
            raise UserError(f"{self.folder} is not a run's folder: it needs {ABOUT} and {SETTINGS}")
        stored = read_json(self.folder / ABOUT).get("format")
        if stored != FORMAT:
            raise UserError(f"{self.folder} has format {stored!r}, not {FORMAT}: upgrade ddpg")
        self.settings = load_settings(self.folder / SETTINGS)
        scores = self.folder / SCORES
        self.history: list[Episode] = read_scores(scores) if scores.exists() else []

    @classmethod
    def new(cls, settings: Settings) -> Self:
        """Nothing is written until training starts, so a bad setting leaves no folder behind."""
        run = cls.__new__(cls)
        out = settings.trainer_params.out
        run.settings, run.history = settings, []
        run._new, run._named_for_me = True, out is None
        run.folder = out.expanduser() if out else Path("runs", time.strftime("%Y-%m-%d_%H%M%S"))
        if out:
            run._refuse_if_used()
        return run

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def scores(self) -> list[float]:
        return [episode.score for episode in self.history]

    @property
    def environment(self) -> str:
        return env_name(self.settings.env_params)

    @property
    def snapshots(self) -> dict[str, Path]:
        """The saved actors, from untrained to last."""
        paths = {name: self.folder / file for name, file in SNAPSHOTS.items()}
        return {name: path for name, path in paths.items() if path.exists()}

    def summary(self) -> str:
        outcome = verdict(self.scores, self.settings.trainer_params.solved_score)
        return f"{outcome}. Environment: {self.environment}."

    @contextmanager
    def claimed(self, arms: int) -> Iterator[None]:
        """Hold the folder against other processes. The lock dies with its holder."""
        if self._new and self._named_for_me:
            self._make_fresh_folder()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / LOCK, thread_local=False).acquire(timeout=0)
        except Timeout:
            raise UserError(f"{self.folder} is in use: another process is training there") from None
        with held:
            if self._new:
                self._refuse_if_used()
                self._describe(arms)
                self._new = False
            for leftover in self.folder.rglob(f".*{PARTIAL}"):
                leftover.unlink()
            yield

    def extend(self, episodes: int) -> None:
        """Change the run's length, in its folder too."""
        settings = changed(self.settings, episodes=episodes)
        if episodes < len(self.history):
            raise UserError(
                f"{self.folder} has {len(self.history)} episodes already, more than {episodes}: "
                "episodes is the total, not the number to add"
            )
        self.settings = settings
        self._write_settings()

    def _make_fresh_folder(self) -> None:
        name = self.folder.name
        self.folder.parent.mkdir(exist_ok=True)
        for attempt in count(2):
            try:
                return self.folder.mkdir()
            except FileExistsError:
                self.folder = self.folder.with_name(f"{name}_{attempt}")

    def _refuse_if_used(self) -> None:
        if self.folder.is_file():
            raise UserError(f"{self.folder} is a file: choose a folder for the run")
        # A run killed before its settings were written has nothing to lose.
        names = {path.name for path in self.folder.glob("[!.]*")} - {ABOUT}
        if names and (self.folder / ABOUT).exists():
            raise UserError(
                f"{self.folder} already holds a run. Choose another folder, "
                f"or continue it: ddpg train --resume {self.folder}"
            )
        if names:
            raise UserError(f"{self.folder} is not empty: choose a new folder for the run")

    def _describe(self, arms: int) -> None:
        versions = {name: version(name) for name in ("torch", "numpy", "numba", "gymnasium")}
        about = {
            "format": FORMAT,
            "environment": self.environment,
            "arms": arms,
            "platform": f"{platform.system()} {platform.machine()}",
            "versions": {"ddpg": __version__, "python": platform.python_version(), **versions},
        }
        write_json(self.folder / ABOUT, about)
        self._write_settings()

    def _write_settings(self) -> None:
        """Every key, so that later defaults cannot change the run; paths hold if it is moved."""
        unity = self.settings.env_params.unity
        portable = changed(
            self.settings, out=None, checkpoint=ACTOR_FILE, unity=unity and unity.absolute()
        )
        write_json(self.folder / SETTINGS, portable.model_dump(mode="json"))
