"""What release 0.1 stored: runs without a record of their own, and checkpoints without probes."""

import csv
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...envs import env_name
from ...errors import UserError
from ...settings.loading import read_stored
from ...settings.schema import Settings
from .. import tensors
from ..scores import Episode

COLUMNS = Episode._fields[:9]


def read_history(scores: Path, resume: Path) -> list[Episode]:
    """From the saved state. The table may be a few episodes ahead of it, or all that is left."""
    history: list[Episode] = []
    with suppress(UserError):
        history = [Episode(*row) for row in tensors.load(resume)["history"]]
    try:
        table = _read_table(scores) if scores.exists() else []
    except UserError:
        if history:
            return history
        raise
    return history + table[len(history) :]


def _read_table(path: Path) -> list[Episode]:
    """As we wrote it, or as a spreadsheet saved it: other separators, sorted, with empty rows."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    try:
        rows = csv.DictReader(lines, dialect=csv.Sniffer().sniff(lines[0], ",;\t"))
        numbers = sorted(
            [float(row[name].replace(",", ".") or "nan") for name in COLUMNS]
            for row in rows
            if any(row.values())
        )
        if [row[0] for row in numbers] == list(range(1, len(numbers) + 1)):
            return [Episode._make([int(number), *rest, None]) for number, *rest in numbers]
    except (LookupError, AttributeError, ValueError, csv.Error):
        pass
    columns = ", ".join(COLUMNS)
    raise UserError(f"{path} is damaged: it needs a row for each episode, under {columns}")


def settings_beside(checkpoint: Path, environment: str) -> Settings | None:
    """The settings of the run in whose folder a checkpoint lies."""
    folder = checkpoint.absolute().parent
    folder = folder.parent if folder.name == "snapshots" else folder
    if (folder / "run.json").exists():
        with suppress(UserError):
            settings = read_stored(folder / "settings.json")
            if env_name(settings.env_params) == environment:
                return settings
    return None


def task_named(environment: str) -> dict[str, Any]:
    """What the name of an environment tells of its settings."""
    if environment.startswith("Gymnasium "):
        return {"gym_id": environment.removeprefix("Gymnasium ")}
    goal = re.search(r"\(goal size (\S+), speed (\S+)\)$", environment)
    return {"goal_size": float(goal[1]), "goal_speed": float(goal[2])} if goal else {}
