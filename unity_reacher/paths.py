"""Paths as users type them."""

import os
import re
import shlex
from pathlib import Path

from .errors import UserError


def user_path(path: str | Path) -> Path:
    """A path as the user typed it. As in a shell, `~` is home, and `~runs` is only a name."""
    if not isinstance(path, str | os.PathLike):
        raise UserError(f'{path!r:.60} is not a path. Give one in quotes, as in "runs/mine".')
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on `~runs`)


def quoted(path: str | Path) -> str:
    """A path as one word of a command, for this system's shell."""
    if os.name != "nt":
        return shlex.quote(str(path))
    return f'"{path}"' if re.search(r"[^\w.:/\\-]", str(path)) else str(path)
