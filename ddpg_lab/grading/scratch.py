"""The temporary folder that a class is unpacked into. It goes even if the command is killed."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from ..errors import UserError

CHUNK = 1 << 20
ENDINGS = {"SIGTERM", "SIGHUP"}


class NoRoom(UserError):
    """Our folder cannot be written, which must not pass for a fault in a student's archive."""


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, count()

    def copy(self, start: bytes, rest: IO[bytes], name: str) -> Path:
        """Write a file into a folder of its own. An error in reading `rest` stays what it is."""
        path, chunk = self.folder / str(next(self.numbers)) / name, start
        while True:
            try:
                path.parent.mkdir(exist_ok=True)
                with path.open("ab") as file:
                    file.write(chunk)
            except OSError as error:
                raise NoRoom(
                    f"Nobody was graded, since the archives cannot be unpacked in "
                    f"{self.folder.parent}: {error.strerror}. Make room there, or set TMPDIR to "
                    "another folder."
                ) from None
            if not (chunk := rest.read(CHUNK)):
                return path


@contextmanager
def temporary() -> Iterator[Scratch]:
    """Meanwhile, a signal that would end the process at once ends it as `sys.exit` does."""
    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():  # which alone gets signals
            for each in signal.Signals:
                if each.name in ENDINGS and signal.getsignal(each) == signal.SIG_DFL:
                    signal.signal(each, lambda number, _: sys.exit(128 + number))
                    cleanup.callback(signal.signal, each, signal.SIG_DFL)
        yield Scratch(Path(cleanup.enter_context(TemporaryDirectory(prefix="ddpg-"))))
