"""Weights on disk. Ours are plain state dictionaries; other people's actors open too."""

import io
import pickle
import pickletools
import re
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .errors import UserError
from .files import write_atomically
from .rebuild import ACTIVATIONS, NORM_SIDES, Layers, NotANetwork, read_layers

FORMAT = 1
MAX_CHECKPOINT_BYTES = 2 * 10**9
ACTOR_FILE, CRITIC_FILE = "checkpoint_actor.pth", "checkpoint_critic.pth"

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


def weights_of(network: nn.Module, environment: str) -> dict[str, Tensor]:
    """A copy of a network's state, stamped where `load_state_dict` will not trip on it."""
    state: Any = OrderedDict(
        (name, tensor.cpu().clone(memory_format=torch.contiguous_format))
        for name, tensor in network.state_dict().items()
    )
    state._metadata = {"ddpg": {"format": FORMAT, "environment": environment}}
    return state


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


class SavedActor:
    """An actor from a file. Call it on observations to get noise-free actions."""

    def __init__(self, path: Path, layers: Layers, activation: str, norm_side: str) -> None:
        self.path, self.network = path, layers.build(activation, norm_side)
        self.state_size, self.action_size = layers.state_size, layers.action_size
        self.note = ""
        if not layers.stamp:
            norm = f", with the norm {norm_side} it," if any(layers.norms[1:]) else ""
            self.note = (
                f"{path.name} does not record its activation: "
                f"assuming {ACTIVATIONS[activation].__name__}{norm} and tanh at the output."
            )
        self._trained_on = layers.stamp.get("environment")

    @torch.no_grad()
    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self.network(torch.as_tensor(states, dtype=torch.float32)).numpy()

    def check_sizes(self, state_size: int, action_size: int) -> None:
        if (self.state_size, self.action_size) == (state_size, action_size):
            return
        if (self.state_size, self.action_size) in ((state_size, 1), (state_size + action_size, 1)):
            raise _critic_error(self.path)
        raise UserError(
            f"{self.path} is for another task: it turns {self.state_size} observations into "
            f"{self.action_size} actions, and this environment has {state_size} and {action_size}."
            + (f" It was trained on: {self._trained_on}." if self._trained_on else "")
        )


def load_actor(path: str | Path, activation: str = "relu", norm_side: str = "before") -> SavedActor:
    """Open a checkpoint or a run's folder, and read the actor's shape from it."""
    if activation not in ACTIVATIONS:
        raise UserError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    if norm_side not in NORM_SIDES:
        raise UserError(f"norm_side must be one of {', '.join(NORM_SIDES)}, not {norm_side!r}")
    path = Path(path).expanduser()
    if path.is_dir():
        path /= ACTOR_FILE
    if path.is_file() and path.stat().st_size > MAX_CHECKPOINT_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_CHECKPOINT_BYTES / 1e9:g} GB")
    found, problems = {}, []
    for name, state in _candidates(load(path)):
        try:
            found[name] = read_layers(state)
        except NotANetwork as problem:
            problems.append(str(problem))
    if not found:
        reason = problems[0] if problems else "it has no layers"
        raise UserError(f"{path} holds no actor that can be rebuilt: {reason}")
    actors = [
        n for n, layers in found.items() if not layers.is_critic and "critic" not in n.lower()
    ]
    if not actors:
        raise _critic_error(path)
    layers = found[max(actors, key=lambda name: (found[name].action_size > 1, _promise(name)))]
    if layers.stamp.get("format", FORMAT) > FORMAT:
        raise UserError(f"{path} was written by a later release: upgrade ddpg")
    if layers.stamp:  # our own file: nothing to assume
        activation, norm_side = "relu", "before"
    return SavedActor(path, layers, activation, norm_side)


def _candidates(content: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every dictionary of weights in a file, then every part of one that has its own prefix."""
    if isinstance(content, list | tuple):
        content = dict(enumerate(content[:16]))
    if not isinstance(content, Mapping) or depth > 6:
        return
    keys = [key for key in content if isinstance(key, str) and isinstance(content[key], Tensor)]
    if any(key.endswith("weight") for key in keys):
        state: Any = OrderedDict((key, content[key]) for key in keys)
        state._metadata = getattr(content, "_metadata", {})
        try:
            read_layers(state)
        except NotANetwork:
            for prefix in dict.fromkeys(key.split(".")[0] for key in keys if key.count(".") > 1):
                part = {k.split(".", 1)[1]: state[k] for k in keys if k.startswith(f"{prefix}.")}
                yield from _candidates(part, f"{name}.{prefix}", depth + 1)
        yield name, state
    for key, value in content.items():
        yield from _candidates(value, f"{name}.{key}", depth + 1)


def _promise(name: str) -> int:
    """How likely a name is to be that of the trained actor."""
    name = name.lower()
    return 2 * ("actor" in name or "policy" in name) - ("targ" in name)


def _critic_error(path: Path) -> UserError:
    return UserError(f"{path} holds a critic, which cannot act: give the actor's file")
