"""Which checkpoints are watched, by what names, and whose they are."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from os import PathLike
from pathlib import Path

from ...errors import UserError
from ...runs import stamps
from ...runs.run import SNAPSHOTS, Run, is_run
from ...runs.tensors import load_checkpoint
from ...runs.weights import actor_file
from ...settings.schema import Settings
from ...support.starter import is_ours, shipped

Checkpoints = Mapping[str, str | PathLike[str]]
PUBLISHED = Path("results", "published")
OURS, MARK = "ours, as published", "ours: "


def whose(checkpoint: Path) -> str:
    """A reader's run stays theirs, even if the same seed gave it the same weights as ours."""
    path = checkpoint.absolute()
    for run in filter(is_run, path.parents[:2]):
        if path.relative_to(run).as_posix() in SNAPSHOTS.values():
            return OURS if run.name == PUBLISHED.name and is_ours(path) else f"run {run.name}"
    return OURS if is_ours(path) else f"file {path.name}"


def title(name: str, checkpoint: Path) -> str:
    """Its name, or else its path. Pages get shared, so a full path gives only its last folder."""
    path = Path(*checkpoint.parts[-2:]) if checkpoint.is_absolute() else checkpoint
    name = name.removeprefix(MARK) or path.as_posix()
    return MARK + name if whose(checkpoint) == OURS else name


def before_training(settings: Settings) -> dict[str, Path]:
    """The checkpoint that a reader named or brought, or else the published run's snapshots."""
    general = settings.general_params
    path, named = general.checkpoint, "checkpoint" in general.model_fields_set
    if not named and (is_ours(path) or not path.exists()):  # the settings may be the package's
        path = shipped(path.name)
    if named or not is_ours(path) or general.mode == "test":
        return {path.name: path}
    return Run(shipped(PUBLISHED)).snapshots


def distinct(*checkpoints: Checkpoints) -> dict[str, Path]:
    """Each actor once, by its title. One that was saved under several names gets them all."""
    actors: dict[object, tuple[Path, list[str]]] = {}
    for name, file in chain.from_iterable(each.items() for each in checkpoints):
        path = actor_file(Path(file))
        actors.setdefault(_identity(path), (path, []))[1].append(name.removeprefix(MARK))
    found = {}
    for path, names in actors.values():
        joined = ", ".join(names)
        name = title(re.sub(r"(?<=\d), passed ", ", ", joined), path)
        found[f"{name} ({path.name})" if name in found else name] = path
    return found


def _identity(path: Path) -> object:
    with suppress(UserError):  # which is said when the file is played
        if stamps.stamp_of(weights := load_checkpoint(path)):
            return whose(path), stamps.digest(weights)
    return path.resolve()
