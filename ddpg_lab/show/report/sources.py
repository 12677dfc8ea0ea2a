"""The student's code for a hand-in: what the run kept of it, and their notebook."""

import re
from pathlib import Path

from ...errors import UserError, note
from ...runs.run import Run
from ...runs.saving import SOURCE
from ...settings.released import LESSON
from ...support.sources import source_digest
from .archive import MAX_BYTES, files_in


def code_files(run: Run) -> dict[str, bytes]:
    folder = run.folder / SOURCE
    return {f"{SOURCE}/{n.as_posix()}": (folder / n).read_bytes() for n in files_in(folder)}


def has_cells(code: dict[str, bytes]) -> bool:
    return any(re.search(r"/(loop|cell_\w+)\.py$", name) for name in code)


def changes(run: Run, code: dict[str, bytes]) -> list[str]:
    """What was changed in the code of a learner of ours: files of the lesson, and cells."""
    found = list(run.about.get("edits", ()))
    if run.about.get("learner"):
        return found
    for path, text in code.items():
        name = re.sub(rf"^{SOURCE}/(from_episode_\d+/)?", "", path)
        if name.startswith("ddpg/"):
            is_shipped = name not in LESSON or _digest(text) == LESSON[name]
        else:
            is_shipped = name.startswith("ddpg_lab/")
        if not is_shipped:
            found.append(name)
    return sorted({*found})


def _digest(text: bytes) -> str | None:
    try:
        return source_digest(text)
    except (SyntaxError, ValueError):
        return None


def notebook_file(notebook: Path, run: Run, out: Path, code: dict[str, bytes]) -> dict[str, bytes]:
    """It goes beside the modules that it imports, unless the run kept another of its name there."""
    if notebook.suffix != ".ipynb":
        raise UserError(f"{notebook} is not a notebook: its name must end in .ipynb")
    if not notebook.is_file():
        if not (out / notebook.name).is_file():
            note(
                f"{notebook} is not on this disk, so the hand-in has no copy of it. Check its "
                f"name. On Colab, download the notebook, and put it into {out} or into the zip."
            )
        return {}
    if notebook.stat().st_size > MAX_BYTES:
        raise UserError(f"{notebook} is over the limit of {MAX_BYTES:,} bytes for a hand-in")
    if notebook.resolve().is_relative_to(out.resolve()):
        return {}
    name, content = f"{SOURCE}/{notebook.name}", notebook.read_bytes()
    if code.get(name) == content:
        return {}
    if notebook.stat().st_mtime < run.checkpoint.stat().st_mtime:
        note(f"{notebook} was last saved before this run ended. Save it, and hand in again.")
    return {notebook.name if name in code else name: content}
