"""Files of tensors: written atomically, and read without running any code in them."""

import io
import pickle
import pickletools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import UserError
from ..support.files import write_atomically

MAX_CHECKPOINT_BYTES = 2 * 10**9

# Training scripts often keep scores beside the weights. These build numbers and run nothing else.
_NUMPY = np._core.multiarray  # type: ignore[attr-defined]
_PLAIN_DATA: list[Any] = [
    np.ndarray,
    np.dtype,
    *(type(np.dtype(code)) for code in "?bBhiqlefd"),
    *(
        (getattr(_NUMPY, name), f"numpy.{core}.multiarray.{name}")
        for name in ("scalar", "_reconstruct")
        for core in ("core", "_core")
    ),
]


def save(path: Path, content: object) -> None:
    data = io.BytesIO()
    torch.save(content, data)
    write_atomically(path, data.getvalue())


def load(path: Path) -> Any:
    """The tensors and plain data in a file. No code in it is run."""
    try:
        with path.open("rb") as file:
            start = file.read(200)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}") from None
    if not start:
        raise UserError(f"{path} is empty")
    if b"git-lfs" in start:
        raise UserError(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull`")
    if not start.startswith((b"PK", b"\x80")):
        raise UserError(f"{path} is not a PyTorch checkpoint (it begins {start[:20]!r})")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.serialization.safe_globals(_PLAIN_DATA),
        ):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file raises nearly any type, by where the damage lies
        refused = re.search("GLOBAL|Unsupported operand 149", str(error))  # 149: protocol 4 or 5
        if isinstance(error, pickle.UnpicklingError) and refused and _whole_pickle(path):
            raise UserError(
                f"{path} is a pickle that holds code or Python objects, and was not run. "
                "Save the weights alone: torch.save(actor.state_dict(), path)"
            ) from None
        raise UserError(
            f"{path} is cut off or damaged, or was not written by torch.save: copy it again"
        ) from error


def _whole_pickle(path: Path) -> bool:
    """False for an old-style file that is cut off inside a name, which torch reports as code."""
    with path.open("rb") as file:
        if file.read(2) == b"PK":
            return True
        file.seek(0)
        try:
            for _ in range(4):  # three headers, then the content
                list(pickletools.genops(file))
                if not file.peek(1):
                    break
        except ValueError:
            return False
    return True


def load_checkpoint(path: Path) -> Any:
    """`load`, for a file that may come from anyone."""
    if path.is_file() and path.stat().st_size > MAX_CHECKPOINT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_CHECKPOINT_BYTES / 1e9:g} GB")
    return load(path)
