"""Telling the user: an error that they can mend, or a note on what does not go as they asked."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_muted = ContextVar("muted", default=False)


class UserError(ValueError):
    """A problem that the user can mend, with a message that names its cause."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback."""
        return [f"\x1b[31mUserError\x1b[0m: {self}"]


def in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def described(error: BaseException) -> str:
    """An error's message. For one of the system's, that is its file and cause, and no number."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def note(text: str, kind: str = "Note") -> None:
    """One line, above any progress bar. A shell's stdout is kept for results."""
    if not _muted.get():
        tqdm.write(f"{kind}: {text}", file=sys.stdout if in_notebook() else sys.stderr)


@contextmanager
def muted() -> Iterator[None]:
    """For a caller that gathers the notes of many runs from their records."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)
