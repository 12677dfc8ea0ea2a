"""Our own weights on disk: plain state dictionaries, with a stamp."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import UserError
from .actors import SavedActor
from .foreign import read_actor
from .tensors import load_checkpoint

FORMAT = 1
ACTOR_FILE, CRITIC_FILE = "checkpoint_actor.pth", "checkpoint_critic.pth"


def weights_of(network: nn.Module, environment: str) -> dict[str, Tensor]:
    """A copy of a network's state, stamped where `load_state_dict` will not trip on it."""
    state: Any = OrderedDict(
        (name, tensor.cpu().clone(memory_format=torch.contiguous_format))
        for name, tensor in network.state_dict().items()
    )
    state._metadata = {"ddpg": {"format": FORMAT, "environment": environment}}
    return state


def load_actor(
    path: str | Path, activation: str | None = None, norm_side: str | None = None
) -> SavedActor:
    """Open a checkpoint or a run's folder."""
    path = Path(path).expanduser()
    if path.is_dir():
        path /= ACTOR_FILE
    content = load_checkpoint(path)
    stamp = getattr(content, "_metadata", {}).get("ddpg")
    if not stamp:
        return read_actor(path, content, activation, norm_side)
    if stamp["format"] > FORMAT:
        raise UserError(f"{path} was written by a later release: upgrade ddpg")
    actor = read_actor(path, content, "relu", "before")
    actor.note, actor.trained_on = "", stamp["environment"]
    return actor
