"""Scoring many checkpoints on the same goals, as one table."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from unity_reacher.paths import user_path

from ..checkpoints import load_actor
from ..envs import env_name, make_env
from ..errors import UserError
from ..evaluation import evaluate
from ..runs.actors import HoldsCritic
from ..settings.loading import changed, load_settings
from ..settings.schema import Settings
from ..support.files import write_atomically
from ..support.tables import escaped, markdown_table, to_csv
from .finding import find_checkpoints
from .foreign.readings import Known

READING = ("activation", "norm_side", "bound", "learner")  # the options that `load_actor` takes


@dataclass(frozen=True)
class Grade:
    """One file's row. If it could not be scored, `remark` says why."""

    file: str
    networks: str = ""
    reading: str = ""
    score: float | None = None
    low: float | None = None  # of the 95% interval
    high: float | None = None
    reaches_target: bool | None = None
    remark: str = ""


@dataclass(frozen=True)
class Grades:
    """It shows as a table, in a shell or a notebook."""

    rows: list[Grade]
    environment: str
    target: float | None
    arm_episodes: int
    critics: int  # files that were left out, since their actors have rows

    def __repr__(self) -> str:
        lines = [[_printable(cell) for cell in line] for line in self._lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*table, "", self.summary()])

    def _repr_markdown_(self) -> str:
        header, *rows = self._lines()
        return f"{markdown_table(header, rows)}\n\n{escaped(self.summary())}"

    def summary(self) -> str:
        scored = [row for row in self.rows if row.score is not None]
        counts = [f"{len(scored)} of {len(self.rows)} scored"]
        if self.target is not None:
            counts.append(
                f"{sum(bool(r.reaches_target) for r in scored)} at {self.target:g} or more"
            )
        text = (
            f"{', '.join(counts)} (arm-episodes each: {self.arm_episodes:,}; {self.environment})."
        )
        return text + (
            f" Critics left out, beside their actors: {self.critics}." * bool(self.critics)
        )

    def records(self) -> list[dict[str, Any]]:
        """The rows as plain data, each of which says how it was measured."""
        how = {key: getattr(self, key) for key in ("target", "arm_episodes", "environment")}
        return [asdict(row) | how for row in self.rows]

    def to_csv(self, path: str | Path) -> None:
        records = self.records()
        rows = ([_printable(v) if isinstance(v, str) else v for v in r.values()] for r in records)
        write_atomically(user_path(path), to_csv(list(records[0]), rows))

    def _lines(self) -> list[list[str]]:
        verdict = [] if self.target is None else [f"reaches {self.target:g}"]
        lines = [["file", "networks", "reading", "score", "95% interval", *verdict, "remark"]]
        for row in self.rows:
            score = "" if row.score is None else f"{row.score:5.2f}"
            interval = "" if row.low is None else f"{row.low:5.2f} to {row.high:5.2f}"
            reaches = [{True: "yes", False: "no", None: ""}[row.reaches_target] for _ in verdict]
            lines.append(
                [row.file, row.networks, row.reading, score, interval, *reaches, row.remark]
            )
        return lines


def grade(
    paths: str | Path | Iterable[str | Path],
    settings: Settings | None = None,
    episodes: int = 1,
    **options: Any,
) -> Grades:
    """Score every actor in these files and folders, on the same goals of one task.

    `options` change the settings, as in `grade("class", arms=100)`, or say how to read every
    file, as for `load_actor`.
    """
    reading = {key: options.pop(key) for key in READING if key in options}
    Known(*map(reading.get, READING[:3]))  # a misspelt option is one error, not one for each file
    settings = changed(settings or load_settings(), episodes=episodes, **options)
    files = find_checkpoints(map(user_path, [paths] if isinstance(paths, str | Path) else paths))
    if not files:
        raise UserError("There is nothing to grade: name a file or a folder")
    with closing(make_env(settings)) as env:
        target, arms = settings.trainer_params.solved_score, env.num_envs
    names, rows = {str(file).lower() for file in files}, []
    for file in tqdm(files, unit="file", leave=False):
        try:
            rows.append(_row(file, reading, settings, target))
        except Exception as error:  # whatever one file does, the others get their scores
            sibling = "actor".join(str(file).lower().rsplit("critic", 1))
            if not (isinstance(error, HoldsCritic) and sibling in names - {str(file).lower()}):
                rows.append(Grade(str(file), remark=_reason(file, error)))
    name, arm_episodes = env_name(settings.env_params), arms * settings.general_params.episodes
    return Grades(rows, name, target, arm_episodes, len(files) - len(rows))


def _row(file: Path, reading: dict[str, Any], settings: Settings, target: float | None) -> Grade:
    if file.is_dir():
        any(file.iterdir())  # a folder that may not be read is not called empty
        raise UserError("holds no checkpoint")
    actor = load_actor(file, **reading)
    result = evaluate(actor, settings, settings.general_params.episodes)
    low, high = result.interval or (None, None)
    remarks = [actor.doubt]
    if actor.trained_on not in (None, result.environment):
        remarks.append(f"trained on: {actor.trained_on}")
    if result.interval and target is not None and result.interval[0] < target < result.interval[1]:
        remarks.append(f"{target:g} is inside the interval: play more arms")
    return Grade(
        str(file),
        "-".join(map(str, actor.widths)),
        actor.reading,
        result.score,
        low,
        high,
        None if target is None else result.score >= target,
        "; ".join(filter(None, remarks)),
    )


def _reason(file: Path, error: Exception) -> str:
    if not isinstance(error, UserError | OSError):
        return f"could not be played ({type(error).__name__}: {error})"
    return str(error).removeprefix(f"{file} ").replace(f"Cannot read {file}", "cannot be read")


def _printable(text: str) -> str:
    """A file's name may hold line breaks, a terminal's escape codes, or bytes that are not text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
