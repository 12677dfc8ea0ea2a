"""Which of a hand-in's files are ours, as checksums in a file beside them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import pydantic

from ...errors import UserError
from ...support.files import read_json

RECORD = "generated.json"
MAX_TEXT_BYTES = 20_000_000


class Record(pydantic.BaseModel, extra="forbid"):
    parts: dict[str, str] = {}  # what goes in place of each mark
    files: dict[str, str] = {}  # the checksum of each file of ours, by its path in the folder
    replaced: dict[str, str] = {}  # and of those before them, in case the writing was cut off
    # Of an earlier release: for each of its reports, the checksums of each part and file.
    editions: list[dict[str, list[str]]] = pydantic.Field(default=[], exclude=True)


def read_record(folder: Path) -> Record:
    path = folder / RECORD
    try:
        return Record.model_validate(read_json(path) if path.exists() else {})
    except pydantic.ValidationError:
        raise UserError(f"{path} is not a hand-in's record: choose another folder") from None


def checksum(name: str, content: bytes) -> str:
    """Text counts by what it says, however an editor or Git has encoded it and laid it out."""
    with suppress(ValueError):
        if name.endswith((".json", ".ipynb")):
            content = pydantic.TypeAdapter(object).dump_json(json.loads(content), indent=2) + b"\n"
        elif name.endswith(".md"):
            content = " ".join(decoded(content).split()).encode()
        elif name.endswith((".py", ".csv")):
            content = decoded(content).encode()
    return hashlib.sha256(content).hexdigest()[:12]


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes")
    try:
        return decoded(path.read_bytes())
    except UnicodeError:
        raise UserError(f"{path} is not Unicode text: save it as UTF-8") from None


def decoded(content: bytes) -> str:
    return content.decode(json.detect_encoding(content)).replace("\r\n", "\n")
