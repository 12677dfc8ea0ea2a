"""Telling one version of code from another, whatever its comments, layout and line numbers."""

import ast
import hashlib
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

_BOOKKEEPING = {"_abc_impl", "_is_protocol"}


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def of_source(source: bytes) -> str:
    """The same for every version of Python."""
    return digest(_canonical(ast.parse(source)))


def _canonical(node: Any) -> Any:
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(k, _canonical(v)) for k, v in ast.iter_fields(node) if v is not None and v != []]
    return type(node).__name__, sorted(fields)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def members(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """What a module holds by name, with the members of the classes that it defines."""
    found: dict[str, Any] = {}
    for name, value in namespace.items():
        if isinstance(value, type) and value.__module__ == namespace["__name__"]:
            found |= {f"{name}.{key}": each for key, each in class_members(value).items()}
        elif not name.startswith("__"):
            found[name] = value
    return found


def class_members(kind: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(kind).items()
        if name not in _BOOKKEEPING and (isinstance(value, FunctionType) or name[:2] != "__")
    }


def of_value(value: Any, depth: int = 0) -> Any:
    """Plain data that is equal for two loadings of the same code."""
    if depth > 8:
        return None
    if isinstance(value, property | classmethod | staticmethod):
        value = value.fget if isinstance(value, property) else value.__func__
    if isinstance(value, FunctionType):  # a decorator keeps what it wraps in its closure
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = value.__code__, value.__defaults__, value.__kwdefaults__, held
        return of_value(parts, depth + 1)
    if isinstance(value, CodeType):
        constants = [each for each in value.co_consts if not _is_text(each)]
        return value.co_code, value.co_names, of_value(constants, depth + 1)
    if isinstance(value, dict):
        return of_value(list(value.items()), depth)
    if isinstance(value, list | tuple):
        return [of_value(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, int | float | str | bytes | None):
        return value
    return value.__name__ if isinstance(value, type | ModuleType) else type(value).__name__


def _is_text(constant: object) -> bool:
    """Docstrings, which do nothing."""
    return isinstance(constant, str) and " " in constant
