"""Reading JSON as people save it, and writing files that are never seen half done."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..errors import UserError
from .interrupts import uninterrupted

MAX_JSON_BYTES = 1_000_000
PARTIAL = ".partial"
PAUSES = (0.02, 0.1)  # seconds, before each further try to rename

Content = bytes | memoryview | str


def write_atomically(path: Path, content: Content) -> None:
    """Leave either the old file or the whole new one, whatever happens."""
    write_together({path: content})


def write_together(contents: Mapping[Path, Content]) -> None:
    """Replace no file until all are on the disk. Then they are renamed, in their order."""
    with staged(contents):
        pass


@contextmanager
def staged(contents: Mapping[Path, Content]) -> Iterator[None]:
    """`write_together`, with a last chance to refuse between the writing and the renaming."""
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
            yield
            with uninterrupted():
                for path in contents:
                    _rename(partials[path], path)
        except OSError as error:
            error.filename, error.filename2 = str(path), None  # the user never named its partial
            raise


def _rename(partial: Path, path: Path) -> None:
    """On Windows, a scanner holds each new file for a moment."""
    for pause in PAUSES:
        try:
            partial.replace(path)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    partial.replace(path)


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
