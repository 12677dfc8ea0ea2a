"""Reading JSON as people save it, and writing files that are never seen half done."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import UserError
from .interrupts import uninterrupted

MAX_JSON_BYTES = 1_000_000
PARTIAL = ".partial"

Content = bytes | memoryview | str


def write_atomically(path: Path, content: Content) -> None:
    """Leave either the old file or the whole new one, whatever happens."""
    write_together({path: content})


def write_together(contents: Mapping[Path, Content]) -> None:
    """Replace no file until all are on the disk. Then they are renamed, in their order."""
    partials = {path: path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}") for path in contents}
    for path in contents:
        path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        try:
            for path, content in contents.items():
                with partials[path].open("wb") as file:
                    cleanup.callback(partials[path].unlink, missing_ok=True)
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
            with uninterrupted():
                for path in contents:
                    partials[path].replace(path)
        except OSError as error:
            error.filename, error.filename2 = str(path), None  # the user never named its partial
            raise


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
