"""What a reader has changed in the learners' code: in its files, or in memory."""

import sys
from types import FunctionType

from ..errors import UserError
from ..support.sources import IMPORTED, RELOADED, member_digest, members, read, source_digest
from ..variants import table  # noqa: F401 (it imports every watched module)
from .stock import STOCK

RESTART = "Restart the kernel, and run the cells again."


def file_of(module: str) -> str:
    return f"{module.replace('.', '/')}.py"


def edits() -> dict[str, str]:
    """A digest for each file that was imported with an edit, and each name replaced since."""
    found = {}
    for module, stock in STOCK.items():
        imported = IMPORTED.get(module)
        if (now := source_digest(imported.text if imported else b"")) != stock:
            found[file_of(module)] = now
    return found | {name: member_digest(value) for name, value in replaced().items()}


def replaced() -> dict[str, object]:
    """The classes, methods and constants that are no longer those that were imported."""
    found: dict[str, object] = {}
    for module, imported in IMPORTED.items():
        then, now = imported.members, members(vars(sys.modules[module]))
        found |= {k: now.get(k) for k in sorted({*then, *now}) if now.get(k) is not then.get(k)}
    return found


def check_current() -> None:
    """Python keeps the code that it first loaded. Refuse if the reader would expect other code."""
    for module, imported in IMPORTED.items():
        if read(imported.path) != imported.text:
            raise UserError(
                f"{file_of(module)} has changed since Python loaded it, so the edit would not run. "
                + RESTART
            )
        if module in RELOADED:
            raise UserError(f"{file_of(module)} was reloaded, which is not enough. {RESTART}")
    in_use = [value for module in IMPORTED for value in vars(sys.modules[module]).values()]
    for name in replaced():
        module = name.rpartition(".")[0]
        old = IMPORTED[module].members.get(name) if module in IMPORTED else None
        is_home = isinstance(old, type | FunctionType) and old.__module__ == module
        if is_home and any(value is old for value in in_use):
            raise UserError(
                f"{name} was replaced after another file had imported it, so the new one would "
                "not train. Edit the file, replace a method, or pass a subclass as learner="
            )
