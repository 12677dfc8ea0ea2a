"""What a Stable-Baselines3 zip says of its actor, which spares us the guessing."""

import re
from typing import Any

import torch
from torch import nn

from ...runs.tensors import Baselines3Model
from .chains import Chain
from .layers import ACTIVATIONS, NotANetwork, Scaling
from .readings import Known


def recorded(model: Baselines3Model, chain: Chain) -> Known:
    """The activation and the bound, for the library's own policies. Others record neither."""
    options = _entry(model, "policy_kwargs")
    if "Box" not in str(_entry(model, "action_space").get(":type:", "Box")):
        raise NotANetwork("its actions are discrete, so it is for another task")
    module = str(_entry(model, "policy_class").get("__module__"))
    if not module.startswith("stable_baselines3.") or "features_extractor_class" in options:
        return Known()
    on_policy = chain[-1].name == "action_net"  # PPO and A2C; the others are DDPG, TD3 and SAC
    named = str(options.get("activation_fn", ".Tanh'" if on_policy else ".ReLU'"))
    activation = next((k for k, kind in ACTIVATIONS.items() if f".{kind.__name__}'" in named), None)
    squashes = not on_policy or options.get("squash_output")
    return Known(activation, None, "tanh" if squashes else "clip")


def before_bound(model: Baselines3Model, chain: Chain, bound: str) -> list[nn.Module]:
    """What the library does between the last layer and the bound."""
    options, space = _entry(model, "policy_kwargs"), _entry(model, "action_space")
    if chain[-1].name == "actor.mu.0" and options.get("use_sde"):
        limit = options.get("clip_mean", 2.0)
        return [nn.Hardtanh(-limit, limit)] if isinstance(limit, int | float) and limit > 0 else []
    low, high = (
        torch.tensor(
            [float(x) for x in re.findall(r"-?\d+\.\d*(?:e[-+]\d+)?", str(space.get(end)))]
        )
        for end in ("low", "high")
    )
    if bound == "clip" and len(low) == len(high) == chain[-1].width:
        return [Scaling((high + low) / 2, (high - low) / 2)]  # from the task's units to ours
    return []


def _entry(model: Baselines3Model, key: str) -> dict[str, Any]:
    entry = model.data.get(key)
    return entry if isinstance(entry, dict) else {}
