"""One actor, saved in each of the layouts that public course solutions use."""

import argparse
import copy
import json
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from ddpg_lab.envs.episodes import Policy

Stack = Sequence[nn.Linear]


def reference_actor(reference: Path, name: str) -> tuple[list[nn.Linear], nn.Module]:
    """The linear layers of a policy trained in Unity, and the whole network."""
    index = json.loads((reference / "policies" / "index.json").read_text())
    kinds = next(entry["activations"] for entry in index if entry["file"] == f"{name}.npz")
    arrays, stages = np.load(reference / "policies" / f"{name}.npz"), []
    for k, kind in enumerate(kinds):
        stages.append(linear(torch.tensor(arrays[f"W{k}"]), torch.tensor(arrays[f"b{k}"])))
        stages.append({"relu": nn.ReLU, "tanh": nn.Tanh, "identity": nn.Hardtanh}[kind]())
    return stages[::2], nn.Sequential(*stages)


def as_policy(network: nn.Module) -> Policy:
    return lambda states: network(torch.as_tensor(states)).detach().numpy()


def blend(first: nn.Module, second: nn.Module, share: float) -> nn.Module:
    """The network whose weights lie this share of the way from the first's to the second's."""
    between, ends = copy.deepcopy(first), second.state_dict()
    for name, tensor in between.state_dict().items():
        if tensor.is_floating_point():
            tensor.lerp_(ends[name], share)
    return between


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(*weight.shape[::-1])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def state(named: dict[str, nn.Module | Tensor]) -> dict[str, Tensor]:
    tensors = {}
    for name, part in named.items():
        tensors |= {name: part} if isinstance(part, Tensor) else part.state_dict(prefix=f"{name}.")
    return tensors


def series(name: str, layers: Stack, first: int = 1, step: int = 1) -> dict[str, Any]:
    return {name.format(first + step * k): layer for k, layer in enumerate(layers)}


def fresh(layers: Stack, outputs: int) -> list[nn.Linear]:
    """Untrained layers of the same widths, but for the last."""
    widths = [*(layer.in_features for layer in layers), outputs]
    return [nn.Linear(*pair) for pair in pairwise(widths)]


def q_critic(outputs: int = 1) -> dict[str, Tensor]:
    return state(
        {"fcs1": nn.Linear(33, 64), "fc2": nn.Linear(68, 48), "fc3": nn.Linear(48, outputs)}
    )


def batch_norm(width: int) -> tuple[nn.Module, Tensor, Tensor]:
    """A norm that is far from doing nothing, and the scale and shift that it amounts to."""
    norm = nn.BatchNorm1d(width).eval().requires_grad_(False)
    for tensor in (norm.weight, norm.running_var):
        tensor.uniform_(0.3, 3)
    for tensor in (norm.bias, norm.running_mean):
        tensor.normal_()
    shift = norm(torch.zeros(1, width))[0]
    return norm, norm(torch.ones(1, width))[0] - shift, shift


def undoing_input(layer: nn.Linear, scale: Tensor, shift: Tensor) -> nn.Linear:
    return linear(layer.weight / scale, layer.bias - layer.weight @ (shift / scale))


def normed(layers: Stack, sides: dict[int, str], name: str = "bn{}", first: int = 0) -> Any:
    """The same actor with batch norms, by place: 0 is the input, and k follows layer k."""
    layers, norms = list(layers), {}
    for place, side in sides.items():
        norms[name.format(first + place)], scale, shift = batch_norm(layers[place].in_features)
        if side == "after":
            layers[place] = undoing_input(layers[place], scale, shift)
        elif side == "before":
            old = layers[place - 1]
            layers[place - 1] = linear(old.weight / scale[:, None], (old.bias - shift) / scale)
    return state(series("fc{}", layers) | norms)


def scaled(layers: Stack) -> Any:
    mean, var = torch.randn(33), torch.rand(33) * 20 + 9
    first = undoing_input(layers[0], var.rsqrt(), -mean * var.rsqrt())
    return {
        "policy": state(series("net.{}", [first, *layers[1:]], 0, 2)),
        "obs_rms": {"mean": mean.numpy(), "var": var.numpy(), "count": 1e6},
    }


def joint_head(layers: Stack) -> Any:
    heads = layers[-1], fresh(layers, 4)[-1]
    head = linear(torch.cat([h.weight for h in heads]), torch.cat([h.bias for h in heads]))
    return state(series("model.fc{}", [*layers[:-1], head]))


def nameless(layers: Stack) -> Any:
    """A value network of the same widths, and no hint in any name or in their order."""
    both = [*fresh(layers, 1), *layers]
    names = ["oak", "elm", "ash", "yew", "fir", "box", "bay", "fig"]
    return state({names[k]: both[k] for k in torch.randperm(len(both))})


def with_extras(layers: Stack) -> Any:
    return {
        "actor": state(series("fc{}", layers)),
        "scores": deque([30.0, 31.0], maxlen=100),
        "args": argparse.Namespace(lr=1e-4, out=Path("runs"), device=torch.device("cpu")),
        "activation": nn.ReLU,
    }


def whole_model(layers: Stack) -> nn.Module:
    hidden = [stage for layer in layers[:-1] for stage in (layer, nn.ReLU())]
    return nn.Sequential(*hidden, layers[-1], nn.Tanh())


def weight_normed(layers: Stack) -> Any:
    normed = [weight_norm(linear(layer.weight, layer.bias)) for layer in layers]
    return state(series("fc{}", normed))


LAYOUTS: dict[str, Callable[[Stack], Any]] = {
    "course": lambda a: state(series("fc{}", a)),
    "norm before": lambda a: normed(a, {1: "before"}),
    "norm after": lambda a: normed(a, {1: "after"}),
    "norm unused": lambda a: normed(a, {1: "unused"}),
    "norms everywhere": lambda a: normed(a, {0: "after", 1: "after", 2: "after"}, first=1),
    "one of two norms used": lambda a: normed(a, {1: "before", 2: "unused"}),
    "norms on both sides": lambda a: normed(a, {1: "after", 2: "before"}, "fc{}_bn"),
    "scaled observations": scaled,
    "shared body": lambda a: state(
        {"std": torch.zeros(1, 4), **series("fc{}", a[:-1])}
        | {"fc_actor": a[-1], "fc_critic": fresh(a, 1)[-1]}
    ),
    "two networks": lambda a: state(
        {"actor.std": torch.ones(1, 4), **series("actor.network.{}", a, 0, 2)}
        | series("critic.network.{}", fresh(a, 1), 0, 2)
    ),
    "bodies and heads": lambda a: state(
        series("actor_body.layers.{}", a[:-1], 0)
        | series("critic_body_1.layers.{}", fresh(a, 1)[:-1], 0)
        | series("critic_body_2.layers.{}", fresh(a, 1)[:-1], 0)
        | {"fc_actor": a[-1], "fc_critic_1": fresh(a, 1)[-1], "fc_critic_2": fresh(a, 1)[-1]}
    ),
    "spread head": lambda a: state(
        series("linear{}", a[:-1]) | {"log_std_linear": fresh(a, 4)[-1], "mean_linear": a[-1]}
    ),
    "heads with no hint": lambda a: state(
        series("fc{}", [*a[:-1], fresh(a, 4)[-1], a[-1], fresh(a, 1)[-1]])
    ),
    "means and spreads in one head": joint_head,
    "critic first": lambda a: state(
        {"actor_logstd": torch.zeros(1, 4), **series("critic.{}", fresh(a, 1), 0, 2)}
        | series("actor_mean.{}", a, 0, 2)
    ),
    "one series for two networks": lambda a: state(series("l{}", [*fresh(a, 1), *a])),
    "unused layer": lambda a: state(
        series("fc{}", [*a[:-1], nn.Linear(a[-1].in_features, a[-1].in_features)]) | {"out": a[-1]}
    ),
    "bundle": lambda a: {
        "episode": 120,
        "actor_target": state(series("fc{}", fresh(a, 4))),
        "critic_local": q_critic(51),
        "actor_local": state(series("fc{}", a)),
        "scores": list(np.linspace(0, 39, 120)),
    },
    "nameless": nameless,
    "beside other objects": with_extras,
    "a pickled model": whole_model,
    "weight norm": weight_normed,
}
