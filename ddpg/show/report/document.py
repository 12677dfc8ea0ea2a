"""A report with two authors. A record beside it says which passages and files we wrote.

A new report replaces those, and keeps all else as the reader's, where it stands. The text has no
marks to damage, and a passage is known by its words alone, so formatting does not matter.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pydantic

from ...errors import UserError, note
from ...support.files import Content, read_json, write_together
from . import marked
from .passages import Edition, fingerprint, fingerprints, passages

NAME, RECORD = "Report.md", "generated.json"
MAX_REPORT_BYTES = 20_000_000
EDITIONS = 50  # that the record keeps, since an editor may save an earlier text over the last
PROMPT = "> **Your turn.**"
YOURS = PROMPT + " {} Replace this line with your own words."
TEMPLATE = f"""# Continuous Control: report

## Result

{{result}}

{YOURS.format("What does the curve show, and what did you try on the way to it?")}

## Learning algorithm

{{algorithm}}

### Networks

{{networks}}

### Hyperparameters

{{hyperparameters}}

{YOURS.format("Which of these did you choose, and why?")}

## Ideas for future work

{YOURS.format("What would you try next, and what do you expect of it?")}

## Files

{{files}}
"""


class Document:
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / NAME
        saved = _read(self.path) if self.path.exists() else ""
        self.line_end = "\r\n" if "\r\n" in saved else "\n"
        self.text, self.editions = marked.unmarked(saved.replace("\r\n", "\n"))
        self.editions += _editions(folder / RECORD)
        if self.text and not self.editions:
            raise UserError(
                f"{self.path} has no {RECORD} beside it, so its results cannot be told from your "
                "own words. Put that file back, or choose another folder."
            )

    def write(self, parts: Mapping[str, str], files: Mapping[str, bytes]) -> Path:
        """All or nothing. `parts` are our passages, by their places in the template."""
        edition = {name: fingerprints(text) for name, text in parts.items()}
        edition |= {name: [_checksum(name, content)] for name, content in files.items()}
        editions = [*(each for each in self.editions if each != edition), edition][-EDITIONS:]
        for name in files:
            if (self.folder / name).exists() and not self._is_ours(name, editions):
                raise UserError(
                    f"{self.folder / name} is your own, or has been changed, so nothing was "
                    "written. Rename it, or choose another folder."
                )
        text, altered = self._renewed(parts) if self.text else (TEMPLATE.format_map(parts), [])
        # The record goes first. It knows old and new, so the next report mends any mixture.
        contents: dict[str, Content] = {RECORD: json.dumps({"editions": editions}) + "\n", **files}
        contents[NAME] = text.replace("\n", self.line_end).encode(errors="surrogateescape")
        write_together({self.folder / name: content for name, content in contents.items()})
        if "replay.gif" not in files and self._is_ours("replay.gif", editions):
            (self.folder / "replay.gif").unlink()  # of a run that was reported here before
        if altered:
            note(
                f"These parts of {self.path} had been changed: {', '.join(altered)}. What was "
                "changed is kept as well as the new text: delete any earlier results in it."
            )
        if self.text and text != self.text:
            note(f"The results in {self.path} are new. Your own text is kept: does it still hold?")
        return self.path

    def _is_ours(self, name: str, editions: list[Edition]) -> bool:
        path = self.folder / name
        known = [each.get(name) for each in editions]
        return path.is_file() and [_checksum(name, path.read_bytes())] in known

    def _renewed(self, parts: Mapping[str, str]) -> tuple[str, list[str]]:
        """The text with each part in its old place, and the parts that were not as we left them."""
        present, altered = set(fingerprints(self.text)), []
        ours: dict[str, str] = {}  # from a passage to its part
        for name, new in parts.items():
            earlier = [each[name] for each in reversed(self.editions) if name in each]
            whole = next((each for each in earlier if present.issuperset(each)), None)
            if not whole:
                altered.append(name)
            ours |= dict.fromkeys(whole or sum(earlier[:1], fingerprints(new)), name)
        text, waiting = "", dict(parts)
        for passage in passages(self.text):
            # Each goes once: a second copy is the reader's quotation.
            if part := ours.pop(fingerprint(passage), None):
                text = _joined(text, waiting.pop(part, ""))
            else:
                text += passage
        homeless = (f"## {name.title()}\n\n{new}" for name, new in waiting.items())
        return _joined(text, *homeless).rstrip("\n") + "\n", altered


def has_own_words(report: Path) -> bool:
    """Whether the reader has taken up any of its invitations to write."""
    return _read(report).count(PROMPT) < TEMPLATE.count(PROMPT)


def _joined(*texts: str) -> str:
    return "".join(text.rstrip("\n") + "\n\n" for text in texts if text)


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_REPORT_BYTES:,} bytes")
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), "surrogateescape")


def _editions(record: Path) -> list[Edition]:
    if not record.exists():
        return []
    try:
        return pydantic.TypeAdapter(list[Edition]).validate_python(
            read_json(record).get("editions")
        )
    except pydantic.ValidationError:
        raise UserError(f"{record} is not a report's record: choose another folder") from None


def _checksum(name: str, content: bytes) -> str:
    """JSON counts by what it says, however it is laid out."""
    if name.endswith(".json"):
        with suppress(ValueError):
            content = pydantic.TypeAdapter(object).dump_json(json.loads(content), indent=2) + b"\n"
    return hashlib.sha256(content).hexdigest()[:12]
