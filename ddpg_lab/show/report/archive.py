"""A hand-in as one file, to download from a host whose disk will be wiped."""

import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

from unity_reacher.paths import user_path

from ...errors import UserError, described
from ...support.files import write_atomically
from .folder import renew_report

COMMENT = b"A hand-in, zipped by ddpg"
MAX_BYTES = 500_000_000
LEFT_OUT = (".", "__pycache__")


def zip_hand_in(folder: str | Path) -> Path:
    """Write FOLDER.zip beside a folder, with all that it holds now, but for hidden files.

    The report is first put together again, so it has the student's latest words.
    """
    folder, path = _with_its_zip(user_path(folder))
    if path.exists() and not _is_ours(path):
        raise UserError(f"{path} is your own, so it was not replaced. Rename it.")
    try:
        renew_report(folder)
        write_atomically(path, _zipped(folder))
    except OSError as error:
        raise UserError(f"The zip was not written. {described(error)}") from error
    return path


def renew_zip(folder: Path) -> None:
    """A zip that we made of this folder never outlives the report that it holds."""
    _, path = _with_its_zip(folder)
    if _is_ours(path):
        path.unlink()
        zip_hand_in(folder)


def _with_its_zip(folder: Path) -> tuple[Path, Path]:
    folder = folder.resolve() if folder.name in ("", "..") else folder
    return folder, folder.parent / f"{folder.name}.zip"


def files_in(folder: Path) -> list[Path]:
    """Their paths within it. Hidden files and Python's caches are left out."""
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    names = [n for n in names if not any(part.startswith(LEFT_OUT) for part in n.parts)]
    if sum((folder / name).stat().st_size for name in names) > MAX_BYTES:
        raise UserError(f"{folder} is over the limit of {MAX_BYTES:,} bytes for a hand-in")
    return names


def _zipped(folder: Path) -> memoryview:
    if not (names := files_in(folder)):
        raise UserError(f"{folder} holds nothing to zip")
    data = io.BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = COMMENT
        for name in names:
            archive.write(folder / name, folder.name / name)
    return data.getbuffer()


def _is_ours(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return archive.comment == COMMENT
