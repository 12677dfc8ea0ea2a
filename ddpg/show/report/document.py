"""A report with two authors. Our parts stand between marks; the rest is the reader's."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from ...errors import UserError, note
from ...support.files import write_atomically

NAME = "Report.md"
BLOCK = re.compile(r"<!-- ddpg (\w+) (\w+):.*?-->(.*?)<!-- ddpg end -->", re.DOTALL)
FILE = re.compile(r"<!-- ddpg-file (\S+) (\w+) -->")
YOURS = "> **Your turn.** {} Replace this line with your own words."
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
        self.folder, self.path, self.text = folder, folder / NAME, ""
        if self.path.exists():
            self.text = self.path.read_bytes().decode(errors="surrogateescape")
            if not BLOCK.search(self.text):
                raise UserError(f"{self.path} was not written by us: choose another folder")
        for name, checksum, content in BLOCK.findall(self.text):
            if _checksum(_words(content)) != checksum:
                raise UserError(
                    f"You have written inside the marked part {name!r} of {self.path}, so nothing "
                    "was changed. Move your words outside the marks, or choose another folder."
                )

    def write(self, blocks: Mapping[str, str], files: Mapping[str, bytes]) -> Path:
        written = dict(FILE.findall(self.text))
        for name, content in files.items():
            path = self.folder / name
            ours = written.get(name), _checksum(content)
            if path.exists() and _checksum(path.read_bytes()) not in ours:
                raise UserError(f"{path} was not written by us: move it, or choose another folder")
        listing = "".join(f"\n<!-- ddpg-file {n} {_checksum(c)} -->" for n, c in files.items())
        marked = {
            name: _marked(name, text + listing * (name == "files")) for name, text in blocks.items()
        }
        if "\r\n" in self.text:
            marked = {name: text.replace("\n", "\r\n") for name, text in marked.items()}
        text = BLOCK.sub(lambda found: marked.get(found[1], found[0]), self.text)
        for name, content in files.items():
            write_atomically(self.folder / name, content)
        for name in {"replay.gif"} - files.keys():  # of a run that was reported here before
            if (path := self.folder / name).exists() and _checksum(
                path.read_bytes()
            ) == written.get(name):
                path.unlink()
        text = text or TEMPLATE.format_map(marked)
        write_atomically(self.path, text.encode(errors="surrogateescape"))
        if self.text and text != self.text:
            note(f"The results in {self.path} are new. Your own text is kept: does it still hold?")
        return self.path


def _marked(name: str, text: str) -> str:
    warning = "written anew each time, so write outside it"
    return (
        f"<!-- ddpg {name} {_checksum(_words(text))}: {warning} -->\n\n{text}\n\n<!-- ddpg end -->"
    )


def _words(text: str) -> bytes:
    """What is left when an editor has changed the line ends, or lined up a table."""
    return re.sub(r"\s|--+", "", text).encode(errors="surrogateescape")


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
