"""Reading a network's shape from its saved tensors, whatever its author called the layers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from ...inputs import ADDED, REACHER_SIZE, Inputs

ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
}
NORM_SIDES = ("before", "after")
Tensors = dict[str, Tensor]


class NotANetwork(Exception):
    """The tensors are not one chain of linear layers and norms."""


@dataclass
class Layers:
    linears: list[Tensors]
    norms: list[Tensors | None]  # one for each linear layer's input, then one for the output
    inputs: Tensors
    is_critic: bool
    stamp: dict[str, Any]  # empty, unless this package saved the file

    @property
    def state_size(self) -> int:
        return self.linears[0]["weight"].shape[1] - ADDED * ("hand_to_goal" in self.inputs)

    @property
    def action_size(self) -> int:
        return len(self.linears[-1]["weight"])

    def build(self, activation: str, norm_side: str) -> nn.Module:
        inputs = Inputs(self.state_size, "hand_to_goal" in self.inputs, "mean" in self.inputs)
        inputs.load_state_dict(self.inputs)
        stages = [inputs, _norm(self.norms[0])]
        for tensors, norm in zip(self.linears, self.norms[1:], strict=True):
            width, fan_in = tensors["weight"].shape
            layer = nn.utils.skip_init(nn.Linear, fan_in, width, "bias" in tensors)
            layer.load_state_dict(tensors)
            if tensors is self.linears[-1]:
                stages += [layer, _norm(norm), nn.Tanh()]
            else:
                pair = [_norm(norm), ACTIVATIONS[activation]()]
                stages += [layer, *(pair if norm_side == "before" else reversed(pair))]
        return nn.Sequential(*(s for s in stages if not isinstance(s, nn.Identity))).eval()


def read_layers(state: Mapping[str, Tensor]) -> Layers:
    modules: dict[str, Tensors] = {}
    for key, tensor in state.items():
        if not tensor.isfinite().all():
            raise NotANetwork(f"{key} holds NaN or infinity")
        name, _, kind = key.rpartition(".")
        modules.setdefault(name, {})[kind] = tensor
    inputs = modules.pop("inputs") if "weight" not in modules.get("inputs", ["weight"]) else {}
    modules.pop("log_std", None)  # a Gaussian policy's spread plays no part in its mean
    linears: dict[str, Tensors] = {}
    norms: dict[str, Tensors] = {}
    for name, tensors in modules.items():
        weight = tensors.get("weight", tensors.get("running_mean"))
        if weight is None:
            continue
        if weight.ndim not in (1, 2):
            raise NotANetwork(f"{name} is neither a linear layer nor a norm")
        if any(t.shape != weight.shape[:1] for t in tensors.values() if t is not weight and t.ndim):
            raise NotANetwork(f"the tensors of {name} differ in size")
        (linears if weight.ndim == 2 else norms)[name] = tensors
    if not linears:
        raise NotANetwork("it has no linear layers")

    chain = _in_order(linears)
    shapes = [linears[name]["weight"].shape for name in chain]
    gaps = [after[1] - before[0] for before, after in pairwise(shapes)]
    is_critic = any(gaps)  # the action joins on the way
    if "hand_to_goal" in inputs or "mean" in inputs:  # or at the start, after the state
        is_critic |= shapes[0][1] != len(inputs.get("mean", range(REACHER_SIZE + ADDED)))
    widths = [shapes[0][1], *(shape[0] for shape in shapes)]
    placed = [] if is_critic else _place(norms, widths, chain, list(modules))
    stamp = getattr(state, "_metadata", {}).get("ddpg", {})
    return Layers([linears[name] for name in chain], placed, inputs, is_critic, stamp)


def _natural(name: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _in_order(linears: dict[str, Tensors]) -> list[str]:
    """The order in which each layer feeds the next: as listed if that fits, else by search."""
    shape = {name: tensors["weight"].shape for name, tensors in linears.items()}
    tries = iter(range(1, 10_000))

    def extend(chain: list[str], left: list[str]) -> list[str] | None:
        if not left:
            return chain
        for name in left:
            fits = not chain or shape[name][1] == shape[chain[-1]][0]
            rest = [other for other in left if other != name]
            if fits and next(tries, 0) and (whole := extend([*chain, name], rest)):
                return whole
        return None

    listed = list(linears)
    if len({re.sub(r"\d+", "", name) for name in listed}) == 1:  # fc1, fc2, ...
        listed.sort(key=_natural)
    if chain := extend([], listed):
        return chain
    gaps = [shape[b][1] - shape[a][0] for a, b in pairwise(listed)]
    if shape[listed[-1]][0] == 1 and min(gaps) >= 0 and sum(map(bool, gaps)) == 1:
        return listed  # a critic
    raise NotANetwork(f"its layers ({', '.join(listed[:12])}) do not form one chain")


def _place(
    norms: dict[str, Tensors], widths: list[int], chain: list[str], listed: list[str]
) -> list[Tensors | None]:
    """Give each norm its place by width; among equal widths, by its number or its neighbours."""
    placed: list[Tensors | None] = [None] * len(widths)
    by_width: dict[int, list[str]] = {}
    for name in sorted(norms, key=_natural):
        by_width.setdefault(len(next(iter(norms[name].values()))), []).append(name)
    for width, names in by_width.items():
        places = [place for place, size in enumerate(widths) if size == width]
        if len(places) < len(names):
            raise NotANetwork(f"the norm {names[-1]} of width {width} fits no layer")
        if len(places) > len(names):
            guesses = [_guess(name, norms, widths, chain, listed) for name in names]
            fit = len(set(guesses)) == len(names) and set(guesses) <= set(places)
            places = guesses if fit else places
        for name, place in zip(names, places, strict=False):
            placed[place] = norms[name]
    return placed


def _guess(
    name: str, norms: dict[str, Tensors], widths: list[int], chain: list[str], listed: list[str]
) -> int:
    """`bn2` follows `fc2`, and `net.4` follows the layer listed before it."""
    *_, stem, number, _ = ["", None, *_natural(name)]
    if isinstance(number, int) and stem and not stem.endswith("."):
        early = [n for n in norms if not re.search(r"[2-9]\D*$", n)]
        on_input = [n for n in early if len(next(iter(norms[n].values()))) == widths[0]]
        first = re.findall(r"\d+", on_input[0] if on_input else chain[0])
        return number + (not on_input) - int(first[-1]) if first else number
    return sum(other in chain for other in listed[: listed.index(name)])


def _norm(tensors: Tensors | None) -> nn.Module:
    if tensors is None:
        return nn.Identity()
    norm: nn.Module
    if "running_mean" in tensors:
        norm = nn.BatchNorm1d(len(tensors["running_mean"]))
    else:
        norm = nn.LayerNorm(len(tensors["weight"]))
    norm.load_state_dict(tensors, strict=False)  # torch 0.4 counted no batches
    return norm
