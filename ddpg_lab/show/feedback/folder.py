"""The folder of pages. Each ends in its checksum, so none that was edited is ever replaced."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from ...errors import UserError
from ...grading.finding import FEEDBACK_MARK
from ...support.files import write_atomically

INDEX = "index.html"


class Folder:
    def __init__(self, path: Path) -> None:
        """A place that will not do is an error now, and not after the class has played."""
        self.path = path
        if path.is_file():
            raise UserError(f"{path} is a file: choose a folder for the feedback")
        path.mkdir(parents=True, exist_ok=True)
        for each in path.iterdir():
            if not (each.name.startswith(".") or each.suffix == ".csv" or _is_ours(each)):
                raise UserError(
                    f"{each} is your own, or has been edited. The feedback needs a folder to "
                    "itself: choose a new one."
                )
        (path / FEEDBACK_MARK).touch()

    def write(self, name: str, page: str) -> None:
        content = page.encode(errors="replace")
        write_atomically(self.path / name, content + _seal(content))

    def keep_only(self, names: Collection[str]) -> None:
        """The pages of an earlier class must not pass for this one's."""
        for each in self.path.iterdir():
            if each.name not in names and _is_ours(each):
                each.unlink()


def _seal(content: bytes) -> bytes:
    return f"\n<!-- ddpg {hashlib.sha256(content).hexdigest()[:16]} -->\n".encode()


def _is_ours(file: Path) -> bool:
    if file.suffix != ".html" or not file.is_file():
        return False
    data, length = file.read_bytes(), len(_seal(b""))
    return data[-length:] == _seal(data[:-length])
