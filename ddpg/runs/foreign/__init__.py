"""Actors that other people saved."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from ...errors import UserError
from ..actors import SavedActor, critic_error
from .layers import ACTIVATIONS, NORM_SIDES, NotANetwork, read_layers


def read_actor(
    path: Path, content: Any, activation: str | None = None, norm_side: str | None = None
) -> SavedActor:
    """The actor among a file's tensors."""
    activation, norm_side = activation or "relu", norm_side or "before"
    if activation not in ACTIVATIONS:
        raise UserError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}")
    if norm_side not in NORM_SIDES:
        raise UserError(f"norm_side must be one of {', '.join(NORM_SIDES)}, not {norm_side!r}")
    found, problems = {}, []
    for name, state in _candidates(content):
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
        raise critic_error(path)
    layers = found[max(actors, key=lambda name: (found[name].action_size > 1, _promise(name)))]
    norm = f", with the norm {norm_side} it," if any(layers.norms[1:]) else ""
    note = (
        f"{path.name} does not record its activation: "
        f"assuming {ACTIVATIONS[activation].__name__}{norm} and tanh at the output."
    )
    network = layers.build(activation, norm_side)
    return SavedActor(path, network, layers.state_size, layers.action_size, note)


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
