"""The actor in a Stable-Baselines3 zip, built as the zip records it. That spares us guessing."""

import ast
import pickletools
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from unity_reacher.simulator.env import LABELS

from .files import Baselines3Model
from .layers import ACTIVATIONS, BOUNDS, Affine, NotANetwork, Scaling, Tensors, flatten
from .readings import Known

# The layers from observation to action: PPO's, A2C's and TRPO's, then those of the rest.
ACTOR = r"(mlp_extractor\.(shared|policy)_net|action_net|actor\.(latent_pi|mu))(\.\d+)?"
ROTATION = [k for k, label in enumerate(LABELS) if label.startswith("upper link rotation")]


def check_actions(model: Baselines3Model) -> None:
    if "Box" not in str(_entry(model, "action_space").get(":type:", "Box")):
        raise NotANetwork("its actions are discrete, so it is for another task")
    if any("lstm_actor" in name for name in flatten(model.policy)):
        raise NotANetwork("its policy is recurrent, and only feed-forward actors are read")


def own_code(model: Baselines3Model) -> str | None:
    """The part of the policy that is not one of the library's plain networks, if there is one."""
    options = _entry(model, "policy_kwargs")
    module = str(_entry(model, "policy_class").get("__module__"))
    if "FlattenExtractor" not in str(options.get("features_extractor_class", "FlattenExtractor")):
        return f"its features extractor, {options['features_extractor_class']}"
    if not re.match(r"stable_baselines3\.|sb3_contrib\.(?!ars)", module):
        return f"its policy class, from {module}"
    return None


def named_activation(model: Baselines3Model) -> str | None:
    """The activation in its options, if that is one of our own list."""
    named = str(_entry(model, "policy_kwargs").get("activation_fn"))
    return next((k for k, kind in ACTIVATIONS.items() if f".{kind.__name__}'>" in named), None)


def stages(model: Baselines3Model, given: Known) -> list[nn.Module]:
    """From the observation to the actions. What the caller gives overrules the record."""
    options, modules = _entry(model, "policy_kwargs"), _modules(model)
    linears = [name for name, held in modules.items() if "weight" in held and "bias" in held]
    if not linears:
        raise NotANetwork("it has none of the layers of the library's policies")
    on_policy = linears[-1] == "action_net"
    result: list[nn.Module] = []
    for name, held in modules.items():
        if "ra_mean" in held:  # CrossQ's batch renormalisation
            result.append(_renormalisation(held, options.get("batch_norm_eps", 0.001)))
        elif name in linears:
            result.append(Affine(held["weight"], held["bias"]))
            if name != linears[-1]:
                result.append(_activation(options, on_policy, given))
        elif isinstance(result[-1], nn.PReLU):
            result[-1].load_state_dict(held)
    squashes = not on_policy or options.get("squash_output")
    bound = given.bound or ("tanh" if squashes else "clip")
    if linears[-1] == "actor.mu.0" and options.get("use_sde"):
        if limit := options.get("clip_mean", 2.0):
            result.append(nn.Hardtanh(-limit, limit))
    elif bound == "clip":
        result += _to_our_units(_entry(model, "action_space"), len(modules[linears[-1]]["bias"]))
    return [*result, BOUNDS[bound]()]


def scaled_outside(model: Baselines3Model) -> bool:
    """Whether it was trained under VecNormalize, whose scaling is kept in another file."""
    if not model.data.get("_last_original_obs"):
        return False
    with suppress(LookupError, ValueError):
        last = _numbers(_entry(model, "_last_obs")[":serialized:"]).reshape(-1, len(LABELS))
        return not np.isclose(np.linalg.norm(last[-1, ROTATION]), 1, atol=0.01)
    return "action_net.weight" in flatten(model.policy)  # the others keep that entry in any case


def _modules(model: Baselines3Model) -> dict[str, Tensors]:
    modules: dict[str, Tensors] = {}
    for key, tensor in flatten(model.policy).items():
        name, _, kind = key.rpartition(".")
        if re.fullmatch(ACTOR, name):
            modules.setdefault(name, {})[kind] = tensor
    return modules


def _activation(options: dict[str, Any], on_policy: bool, given: Known) -> nn.Module:
    """The record is text: a class of torch's, or a `partial` of one with plain arguments."""
    if given.activation:
        return ACTIVATIONS[given.activation]()
    if "activation_fn" not in options:
        return nn.Tanh() if on_policy else nn.ReLU()
    text = str(options["activation_fn"])
    kind = r"<class 'torch\.nn\.modules\.activation\.(\w+)'>"
    if found := re.fullmatch(rf"(?:functools\.partial\()?{kind}(?:, (.{{,200}})\))?", text):
        with suppress(AttributeError, SyntaxError, TypeError, ValueError):
            call: Any = ast.parse(f"f({found[2] or ''})", mode="eval").body
            keywords = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
            if found[1] != "MultiheadAttention":
                return getattr(nn, found[1])(*map(ast.literal_eval, call.args), **keywords)
    raise NotANetwork(
        f"its activation is {text:.200}, whose code is not run. If you know it, give --activation"
    )


def _renormalisation(held: Tensors, epsilon: float) -> nn.Module:
    norm = nn.BatchNorm1d(len(held["ra_mean"]), epsilon)
    names = {"ra_mean": "running_mean", "ra_var": "running_var", "scale": "weight", "bias": "bias"}
    norm.load_state_dict({ours: held[theirs] for theirs, ours in names.items()}, strict=False)
    return norm


def _to_our_units(space: dict[str, Any], size: int) -> list[nn.Module]:
    low, high = (
        torch.tensor(
            [float(x) for x in re.findall(r"-?\d+\.\d*(?:e[-+]\d+)?", str(space.get(end)))]
        )
        for end in ("low", "high")
    )
    return [Scaling((high + low) / 2, (high - low) / 2)] if len(low) == len(high) == size else []


def _numbers(serialized: str) -> np.ndarray:
    """Those of a pickled array. The pickle is only listed, and never loaded."""
    parts = [part for _, part, _ in pickletools.genops(b64decode(serialized))]
    data = max((part for part in parts if isinstance(part, bytes | bytearray)), key=len)
    return np.frombuffer(data, "f8" if "f8" in parts else "f4")


def _entry(model: Baselines3Model, key: str) -> dict[str, Any]:
    entry = model.data.get(key)
    return entry if isinstance(entry, dict) else {}
