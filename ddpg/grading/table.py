"""The class's table, as text, as Markdown and as CSV."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from unity_reacher.paths import user_path

from ..support.files import write_atomically
from ..support.tables import escaped, markdown_table, to_csv

DELIVERABLES = ("notebook", "report", "readme", "actor", "critic")
_YES_NO = {True: "yes", False: "no", None: ""}


@dataclass(frozen=True)
class Grade:
    """The row of one file, or of a student who has none. If it has no score, `remark` says why."""

    file: str
    networks: str = ""
    reading: str = ""
    score: float | None = None
    low: float | None = None  # of the 95% interval
    high: float | None = None
    reaches_target: bool | None = None
    remark: str = ""
    student: str = ""
    counts: bool = True  # each student has exactly one such row
    notebook: bool = False  # these five say what the student handed in
    report: bool = False
    readme: bool = False
    actor: bool = False
    critic: bool = False


@dataclass(frozen=True)
class Grades:
    """It shows as a table, in a shell or a notebook."""

    rows: list[Grade]
    environment: str
    target: float | None
    arm_episodes: int
    critics: int  # files that were left out, since their actors have rows
    seed: int = 0
    arms: int = 20
    unclaimed: tuple[str, ...] = ()  # files that seem to be no student's

    def __repr__(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*table, "", self.summary()])

    def _repr_markdown_(self) -> str:
        header, *rows = self._lines()
        return f"{markdown_table(header, rows)}\n\n{escaped(self.summary())}"

    def summary(self) -> str:
        counted = [row for row in self.rows if row.counts]
        scored = [row for row in counted if row.score is not None]
        text = f"{len(scored)} of {_many(len(counted), 'student')} scored"
        if self.target is not None:
            text += (
                f", {sum(bool(row.reaches_target) for row in scored)} at {self.target:g} or more"
            )
        text += (
            f". Every actor played {_many(self.arm_episodes // self.arms, 'episode')} of "
            f"{_many(self.arms, 'arm')} with seed {self.seed}, on: {self.environment}."
        )
        if len(counted) < len(self.rows):
            text += (
                " A student's best score counts, and shipped weights only if they have no others."
            )
        if self.unclaimed:
            text += f" Taken to be no student's: {some(self.unclaimed, 8)}."
        return _printable(text)

    def records(self) -> list[dict[str, Any]]:
        """The rows as plain data, each of which says how it was measured."""
        how = {key: getattr(self, key) for key in ("target", "arm_episodes", "environment")}
        records = []
        for row in self.rows:
            values = list(asdict(row).items())  # the released columns keep their places
            records.append(
                dict(values[:8]) | how | dict(values[8:]) | {"seed": self.seed, "arms": self.arms}
            )
        return records

    def to_csv(self, path: str | Path) -> None:
        records = self.records()
        rows = ([_printable(v) if isinstance(v, str) else v for v in r.values()] for r in records)
        write_atomically(user_path(path), to_csv(list(records[0]), rows))

    def _lines(self) -> list[list[str]]:
        rows = [self._cells(row) for row in self.rows]
        return [list(self._cells(Grade(""))), *([*map(_printable, r.values())] for r in rows)]

    def _cells(self, row: Grade) -> dict[str, str]:
        verdict = (
            {} if self.target is None else {f"reaches {self.target:g}": _YES_NO[row.reaches_target]}
        )
        lacks = [name for name in DELIVERABLES if row.counts and not getattr(row, name)]
        return {
            "student": row.student,
            "counts": _YES_NO[row.counts],
            "score": "" if row.score is None else f"{row.score:5.2f}",
            "95% interval": "" if row.low is None else f"{row.low:5.2f} to {row.high:5.2f}",
            **verdict,
            "lacks": ", ".join(lacks),
            "file": row.file,
            "networks": row.networks,
            "reading": row.reading,
            "remark": row.remark,
        }


def some(names: Sequence[str], most: int = 4) -> str:
    """The first few of a list."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _printable(text: str) -> str:
    """A file's name may hold line breaks, a terminal's escape codes, or bytes that are not text."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)
