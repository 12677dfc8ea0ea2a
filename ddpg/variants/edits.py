"""Is the code that is about to train still the stock code, in its files and in memory?"""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import psutil

from ..errors import UserError
from . import fingerprints
from .stock import STOCK

PACKAGE = Path(__file__).parent.parent
# All the code that decides what a learner computes, but for the hand-derived update itself.
FILES = (
    "networks.py",
    "noise.py",
    "buffer.py",
    "agent.py",
    "learner.py",
    "inputs.py",
    "envs/returns.py",
    *(f"variants/{n}.py" for n in ("td3", "ppo", "noises", "mirrored", "scaled", "warmup")),
    *(f"variants/{n}.py" for n in ("relabelled", "fading")),
)


def on_disk() -> dict[str, str]:
    return {file: fingerprints.of_source((PACKAGE / file).read_bytes()) for file in FILES}


def edited_files() -> dict[str, str]:
    return {f"ddpg/{file}": now for file, now in on_disk().items() if now != STOCK.get(file)}


class Edits:
    """Call it for the edits that are in force: a digest for each edited file or replaced name."""

    def __init__(self) -> None:
        self.modules = {
            file: import_module("ddpg." + file.removesuffix(".py").replace("/", "."))
            for file in FILES
        }
        try:
            self.files = edited_files()
        except SyntaxError as error:
            raise UserError(f"A file in ddpg/ is not valid Python now: {error}") from None
        self.written = {file: _afresh(module) for file, module in self.modules.items()}
        self.marks = {
            file: {name: fingerprints.of_value(value) for name, value in written.items()}
            for file, written in self.written.items()
        }
        self._refuse_stale_code()

    def __call__(self) -> dict[str, str]:
        return self.files | {
            name if "." in name else f"{self.modules[file].__name__}.{name}": fingerprints.digest(
                fingerprints.of_value(value)
            )
            for file, name, value in self._replaced()
        }

    def _replaced(self) -> list[tuple[str, str, Any]]:
        found = []
        for file, module in self.modules.items():
            live, marks = fingerprints.members(vars(module)), self.marks[file]
            found += [
                (file, name, live.get(name))
                for name in sorted(live.keys() | marks.keys())
                if name not in live
                or name not in marks
                or fingerprints.of_value(live[name]) != marks[name]
                or _imported_another(live[name], self.written[file][name])
            ]
        return found

    def _refuse_stale_code(self) -> None:
        """Python keeps the code that it first loaded, so a later edit of a file would not train."""
        started = psutil.Process().create_time()
        for file, name, value in self._replaced():
            if _imported_another(value, self.written[file].get(name)) and _is_ours(value):
                raise UserError(
                    f"{name} was replaced or reloaded after ddpg/{file} had imported it, so the "
                    "new one would not train. Restart the kernel; then edit the file, replace a "
                    "method, or pass a subclass as learner="
                )
            from_a_cell = isinstance(value, FunctionType) and not _is_ours(value)
            if (PACKAGE / file).stat().st_mtime > started and not from_a_cell:
                raise UserError(
                    f"ddpg/{file} has changed since Python loaded it ({name}), so the edit would "
                    "not train. Restart the kernel, and run the cells again."
                )


def _afresh(module: ModuleType) -> dict[str, Any]:
    """What the module would hold if it were loaded now."""
    file = str(module.__file__)
    namespace = {"__name__": module.__name__, "__package__": module.__package__, "__file__": file}
    exec(compile(Path(file).read_bytes(), file, "exec"), namespace)
    return fingerprints.members(namespace)


def _imported_another(live: Any, written: Any) -> bool:
    """Whether a fresh import gives another class or function than the one in use."""
    if live is written or not isinstance(written, type | FunctionType):
        return False
    home = sys.modules.get(getattr(live, "__module__", ""))
    return any(each is written for each in vars(home).values()) if home else False


def _is_ours(value: Any) -> bool:
    if isinstance(value, FunctionType):
        return Path(inspect.unwrap(value).__code__.co_filename).is_relative_to(PACKAGE)
    return str(getattr(value, "__module__", "")).startswith("ddpg.")
