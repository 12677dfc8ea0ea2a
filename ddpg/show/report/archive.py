"""A hand-in as one file, to download from a host whose disk will be wiped."""

import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, is_zipfile

from unity_reacher.paths import user_path

from ...errors import UserError
from ...support.files import write_atomically

COMMENT = b"A hand-in, zipped by ddpg"
MAX_BYTES = 500_000_000


def zip_hand_in(folder: str | Path) -> Path:
    """Write FOLDER.zip beside a folder, with all that it holds now, but for hidden files."""
    folder = user_path(folder)
    folder = folder.resolve() if folder.name in ("", "..") else folder
    path = folder.parent / f"{folder.name}.zip"
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise UserError(f"{folder} holds nothing to zip")
    if sum((folder / name).stat().st_size for name in names) > MAX_BYTES:
        raise UserError(f"{folder} is over the limit of {MAX_BYTES:,} bytes for a zip")
    if path.exists() and not _is_ours(path):
        raise UserError(f"{path} is your own, so it was not replaced. Rename it.")
    data = io.BytesIO()
    with ZipFile(data, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = COMMENT
        for name in names:
            archive.write(folder / name, folder.name / name)
    write_atomically(path, data.getbuffer())
    return path


def _is_ours(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return archive.comment == COMMENT
