"""Write the notebooks, and the files that they read, into a folder."""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from unity_reacher.paths import quoted, user_path

from ..errors import UserError, note
from ..support.files import write_atomically
from ..support.starter import starter_files

NOTEBOOK = "Continuous_Control.ipynb"
NAMED = 5  # files in a refusal


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=user_path, help="New or not: nothing is overwritten.")


def run(flags: dict[str, Any]) -> int:
    folder = flags.pop("folder")
    if flags:
        raise UserError(f"init takes only a folder, not {sorted(flags)}: edit its settings.json")
    wanted = {folder / place: file.read_bytes() for place, file in starter_files().items()}
    missing = {path: content for path, content in wanted.items() if not _holds(path, content)}
    # All or nothing: beside our notebook, someone's own checkpoint would pass for ours.
    if taken := sorted({found for path in missing for found in _in_the_way(path)}):
        more = f" and {len(taken) - NAMED} more" if len(taken) > NAMED else ""
        raise UserError(
            f"Nothing was written, since it would overwrite {', '.join(map(str, taken[:NAMED]))}"
            f"{more}. Name a new folder."
        )
    for path, content in missing.items():
        write_atomically(path, content)
    if (folder / "ddpg.py").exists():
        note(f"{folder / 'ddpg.py'} hides the lesson from our notebooks. The tools work beside it.")
    if not find_spec("jupyterlab"):
        note("JupyterLab is not installed. It comes with this package's [notebook] extra.")
    print(f"Wrote {len(missing)} files. To start: jupyter lab {quoted(folder / NOTEBOOK)}")
    return 0


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def _in_the_way(path: Path) -> list[Path]:
    """Whatever is at the path, or is where one of its folders should be."""
    places = [path, *(parent for parent in path.parents if not parent.is_dir())]
    return list(filter(os.path.lexists, places))
