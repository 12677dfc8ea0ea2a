"""`start_from`: beginning a run with the weights of another, or of a course solution."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..agent import Agent
from ..errors import UserError
from ..learner import Learner
from ..own.adapter import Adapter
from ..variants.td3 import Twins
from . import stamps
from .tensors import load_checkpoint
from .weights import actor_file, checked_stamp, critic_beside

JITTER = 0.01  # twins that began equal would stay equal
DESIGN = ("activation", "norm", "hand_to_goal", "scale_inputs", "algorithm")


def start_from(source: Path, learner: Learner) -> str:
    """Returns what was done."""
    actor = actor_file(source)
    critic, ours = critic_beside(actor), load_weights(actor, learner)
    return (
        f"Starting from {actor}"
        + (f" and {critic.name}." if critic else ". No critic lies beside it: a new one learns.")
        + (
            ""
            if ours or isinstance(learner, Adapter)
            else f" They are taken to use activation={learner.params.activation!r}."
        )
    )


def load_weights(actor: Path, learner: Learner) -> bool:
    """Load an actor, and the critic if one lies beside it. Returns whether they are ours."""
    critic = critic_beside(actor)
    ours = _load(actor, "actor", learner)
    if critic:
        _load(critic, "critic", learner)
        if isinstance(learner.critic, Twins):
            with torch.no_grad():
                first, second = learner.critic
                second.load_state_dict(first.state_dict())
                for weight in second.parameters():
                    draw = torch.randn(weight.shape, generator=learner.generator)
                    weight.mul_(1 + JITTER * draw.to(weight.device))
    if isinstance(learner, Agent):
        learner.target_actor.load_state_dict(learner.actor.state_dict())
        learner.target_critic.load_state_dict(learner.critic.state_dict())
    if isinstance(learner, Adapter):
        learner.copy_to_targets()
    return ours


def _load(path: Path, role: str, learner: Learner) -> bool:
    """Returns whether the file is one of ours."""
    content, network = load_checkpoint(path), learner.saved_networks()[role]
    if not (isinstance(content, Mapping) and all(isinstance(t, Tensor) for t in content.values())):
        raise UserError(f"start_from needs a plain state dictionary, and {path} holds more")
    stamp = checked_stamp(path, content)
    if not all(tensor.isfinite().all() for tensor in content.values()):
        raise UserError(f"start_from: {path} holds NaN or infinity, so its training diverged")
    try:
        network.load_state_dict(_renamed(content, network))
        if stamp and stamp.get("role") == role == "actor":
            untouched = stamps.digest(content) == stamp["digests"][role]
            if untouched and (problem := stamps.disagreement(learner, stamp)):
                raise ValueError(problem)
    except ValueError as error:
        hint = _hint(role, stamp, learner)
        raise UserError(
            f"start_from: {path} does not fit this run's {role}: {error}. {hint}"
        ) from None
    return bool(stamp)


def _renamed(theirs: Mapping[str, Tensor], network: nn.Module) -> dict[str, Tensor]:
    """Their tensors under our names: matched by name if all agree, or else by their order."""
    ours = network.state_dict()
    names = list(ours if ours.keys() == theirs.keys() else theirs)
    if len(theirs) != len(ours):
        extra, lacking = (
            ", ".join(k for k in a if k not in b) for a, b in [(theirs, ours), (ours, theirs)]
        )
        raise ValueError(
            f"it has {len(theirs)} tensors, not {len(ours)} "
            f"(only there: {extra or 'none'}; only here: {lacking or 'none'})"
        )
    for name, (ours_name, tensor) in zip(names, ours.items(), strict=True):
        if theirs[name].shape != tensor.shape:
            raise ValueError(
                f"its {name} has the shape {tuple(theirs[name].shape)}, "
                f"and {ours_name} here has {tuple(tensor.shape)}"
            )
    return {ours_name: theirs[name] for name, ours_name in zip(names, ours, strict=True)}


def _hint(role: str, stamp: dict[str, Any] | None, learner: Learner) -> str:
    if isinstance(learner, Adapter):
        return f"The code of {type(learner).__name__} shapes it."
    keys = [f"{role}_layers", *DESIGN, *["action_layer"] * (role == "critic")]
    theirs = (stamp or {}).get("settings", {})
    ours = {key: getattr(learner.params, key) for key in keys}
    ours[keys[0]] = list(ours[keys[0]])
    if differing := [f"{k}={theirs[k]!r}" for k in keys if theirs.get(k, ours[k]) != ours[k]]:
        return f"It was trained with {', '.join(differing)}."
    course = " A course solution's critic has action_layer=1." * (role == "critic" and not stamp)
    return f"These settings shape it: {', '.join(keys)}.{course}"
