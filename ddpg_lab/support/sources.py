"""Digests of source code, by which runs and studies tell one version of it from another."""

import ast
import hashlib
import inspect
from typing import Any


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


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
