"""Recognising the same weights, whatever their names, their order and their file."""

import hashlib
from contextlib import suppress
from functools import cache

import torch

from ..checkpoints import load_actor
from ..errors import UserError
from ..runs.actors import SavedActor
from ..support.starter import starter_files

EARLIER = {  # the checkpoint_actor.pth of each earlier release
    "b594995049b57912",
    "29f76b8c1d67f430",
}


def fingerprint(actor: SavedActor) -> str:
    marks = sorted(
        hashlib.sha256(tensor.to(torch.float32).contiguous().numpy().tobytes()).digest()
        for layer in actor.layers
        for tensor in layer
        if tensor.any()  # a bias of zeros is as good as none
    )
    return hashlib.sha256(b"".join(marks)).hexdigest()[:16]


@cache
def shipped() -> dict[str, str]:
    """The actors that we published, by their fingerprints."""
    found = {}
    for place, file in starter_files().items():
        if place.parts[0] == "results" and file.suffix == ".pth" and "critic" not in file.name:
            with suppress(UserError):  # such as after an edit of networks.py
                found[fingerprint(load_actor(file))] = place.as_posix()
    return dict.fromkeys(EARLIER, "checkpoint_actor.pth of an earlier release") | found
