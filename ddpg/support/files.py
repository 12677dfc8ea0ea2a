"""Reading JSON as people save it, and writing files that are never seen half done."""

import json
import os
from pathlib import Path
from typing import Any

from ..errors import UserError

MAX_JSON_BYTES = 1_000_000
PARTIAL = ".partial"


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    """Leave either the old file or the whole new one, whatever happens."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    write_atomically(path, json.dumps(content, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object in UTF-8, -16 or -32, with or without a byte-order mark."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise UserError(f"{path}: the key {key!r} is given twice")
            found[key] = value
        return found

    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_JSON_BYTES:,} bytes")
        content = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not Unicode text: save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}, column {error.colno}: not JSON ({error.msg}). "
            'JSON has "double quotes", / in paths, no comments and no comma after a last item.'
        ) from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold one JSON object, in {{braces}}")
    return content
