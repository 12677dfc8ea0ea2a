"""The learners' code as it was imported, so that a later change to it can be told."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple


class Imported(NamedTuple):
    path: Path
    text: bytes
    members: dict[str, Any]


IMPORTED: dict[str, Imported] = {}  # by the module's name
RELOADED: set[str] = set()


def watch(name: str) -> None:
    """Keep a module's source, and what it defines. It is the module's last line."""
    module = sys.modules[name]
    path = Path(str(module.__file__))
    if name in IMPORTED:
        RELOADED.add(name)
    else:
        IMPORTED[name] = Imported(path, read(path), members(vars(module)))


def read(path: Path) -> bytes:
    return path.read_bytes().replace(b"\r\n", b"\n")


def members(module: Mapping[str, Any]) -> dict[str, Any]:
    """What a module holds, as `module.name`, and what its classes hold, as `Class.name`."""
    found = {f"{module['__name__']}.{k}": v for k, v in module.items() if not k.startswith("__")}
    for name, value in module.items():
        if isinstance(value, type) and value.__module__ == module["__name__"]:
            found |= {f"{name}.{key}": each for key, each in class_members(value).items()}
    return found


def class_members(kind: type) -> dict[str, Any]:
    """Without what Python itself keeps there."""
    special = "__init__", "__call__", "__len__"
    return {k: v for k, v in vars(kind).items() if not k.startswith("_") or k in special}


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@lru_cache(64)  # it is asked before every episode
def source_digest(source: bytes) -> str:
    """Whatever its comments and layout. Stored studies name their folders by it."""
    return digest(_canonical(ast.parse(source)))


def member_digest(value: Any) -> str:
    """Of a function's source, of a plain constant, or else of the name of its type."""
    value = getattr(value, "fget", value)
    try:
        return digest(inspect.getsource(value))
    except (OSError, TypeError):
        return digest(value if isinstance(value, int | float | str) else type(value).__name__)


def _canonical(node: Any) -> Any:
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(k, _canonical(v)) for k, v in ast.iter_fields(node) if v is not None and v != []]
    return type(node).__name__, sorted(fields)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
