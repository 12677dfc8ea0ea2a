"""Finding the checkpoints in folders that other people filled."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import UserError
from ..runs.run import is_run
from ..runs.tensors import written_by_torch
from ..runs.weights import ACTOR_FILE
from .foreign.layers import natural

MAX_FILES = 5000
# Not all of these can be read, but their owners should learn why.
SUFFIXES = {".pth", ".pt", ".ckpt", ".zip", ".h5", ".keras", ".onnx", ".safetensors"}
NOT_WORK = {"__MACOSX", "__pycache__", "node_modules", "site-packages"}


def find_checkpoints(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the checkpoints at any depth in the folders named, each once.

    A folder that should have had some and has none is listed itself, so that nobody goes missing.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        for file in _in_class(path) if path.is_dir() else [path]:
            found.setdefault(file.absolute(), file)
    if len(found) > MAX_FILES:
        raise UserError(f"There are {len(found):,} checkpoints, over the limit of {MAX_FILES:,}")
    return list(found.values())


def _in_class(folder: Path) -> list[Path]:
    """Where two or more folders side by side have checkpoints, each is taken for a student's."""
    if is_run(folder):
        return [folder / ACTOR_FILE]
    inside = {entry: list(_within(entry, {folder.resolve()})) for entry in _entries(folder)}
    if sum(entry.is_dir() for entry in inside if inside[entry]) > 1:
        inside = {entry: files or [entry] * entry.is_dir() for entry, files in inside.items()}
    return [file for files in inside.values() for file in files] or [folder]


def _within(path: Path, visited: set[Path]) -> Iterator[Path]:
    try:
        if not path.is_dir():
            if path.suffix.lower() in SUFFIXES or (path.is_file() and written_by_torch(path)):
                yield path
        elif is_run(path):
            yield path / ACTOR_FILE
        elif path.resolve() not in visited:  # links may form a loop
            visited.add(path.resolve())
            for entry in _entries(path):
                yield from _within(entry, visited)
    except OSError:  # its row will say why
        yield path


def _entries(folder: Path) -> list[Path]:
    entries = (e for e in folder.iterdir() if e.name[0] != "." and e.name not in NOT_WORK)
    return sorted(entries, key=lambda entry: (natural(entry.name.casefold()), entry.name))
