"""Reading actors whose true scores we know, in the layouts that public course solutions use."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ddpg import evaluate, load_actor
from ddpg.envs.episodes import Policy, play
from ddpg.grading import grade
from ddpg.support.tables import markdown_table
from unity_reacher.simulator.env import VectorReacher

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
}


def imitator(teacher: Policy, stages: Sequence[nn.Module], rounds: int = 8) -> nn.Module:
    """A network of any kind, taught to act as `teacher` would in the states that it meets."""
    network, seen = nn.Sequential(*stages), []
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for number in range(rounds):
        episode = play(VectorReacher(40), as_policy(network.eval()) if number else teacher, number)
        seen += [step.states for step, _ in zip(episode, range(150), strict=False)]
        states = torch.tensor(np.concatenate(seen))
        wanted = torch.tensor(teacher(states.numpy()))
        network.train()
        for batch in torch.randint(len(states), (250, 128)):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(states[batch]), wanted[batch]).backward()
            optimizer.step()
    return network.eval()


def stack(*between: Sequence[nn.Module], bound: type[nn.Module] = nn.Tanh) -> list[nn.Module]:
    """Hidden layers of 64, each followed by its own stages."""
    stages: list[nn.Module] = []
    for number, after in enumerate(between):
        stages += [nn.Linear(64 if number else 33, 64), *after]
    return [*stages, nn.Linear(64, 4), bound()]


NETWORKS: dict[str, Callable[[], list[nn.Module]]] = {
    **{
        kind.__name__: lambda kind=kind: stack([kind()], [kind()])
        for kind in (nn.Tanh, nn.LeakyReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.PReLU)
    },
    "Sigmoid": lambda: stack([nn.Sigmoid()], [nn.Sigmoid()]),
    "LeakyReLU(0.1)": lambda: stack([nn.LeakyReLU(0.1)], [nn.LeakyReLU(0.1)]),
    "Tanh, clip": lambda: stack([nn.Tanh()], [nn.Tanh()], bound=nn.Hardtanh),
    "ReLU, softsign": lambda: stack([nn.ReLU()], [nn.ReLU()], bound=nn.Softsign),
    "ReLU then Tanh": lambda: stack([nn.ReLU()], [nn.Tanh()]),
    "a layer with no activation": lambda: stack([nn.ReLU()], [], [nn.ReLU()]),
    "batch norm after ELU": lambda: stack([nn.ELU(), nn.BatchNorm1d(64)], [nn.ELU()]),
    "layer norms": lambda: stack(*([nn.LayerNorm(64), nn.ReLU()] for _ in range(2))),
    "batch norms and SELU": lambda: [
        nn.BatchNorm1d(33),
        *stack(*([nn.BatchNorm1d(64), nn.SELU()] for _ in range(3))),
    ],
}


def cases(reference: Path) -> Iterator[tuple[str, str, Any, nn.Module]]:
    """A group, a name, what the author would have saved, and the network as the author ran it."""
    for path in sorted((reference / "policies").glob("*.npz")):
        layers, network = reference_actor(reference, path.stem)
        yield "Policies trained in Unity", path.stem, LAYOUTS["course"](layers), network
    for author in ("z33bs", "1jsingh", "koulakis_ppo_lr_0_00003_part2"):
        layers, network = reference_actor(reference, author)
        for name, layout in LAYOUTS.items():
            yield "Three of them, in each layout", f"{author}, {name}", layout(layers), network
    teacher = as_policy(reference_actor(reference, "legalaspro_td3")[1])
    for name, stages in NETWORKS.items():
        network = imitator(teacher, stages())
        yield "Other activations and norms", name, network.state_dict(), network
    for name, stages in NETWORKS.items():
        network = nn.Sequential(*stages()).eval()
        yield "The same, untrained", name, network.state_dict(), network


def timed(function: Callable[[Any], Any], argument: Any) -> tuple[Any, float, float]:
    """The result, its CPU seconds, and its seconds by the clock, which other work lengthens."""
    cpu, wall = time.process_time(), time.perf_counter()
    return function(argument), time.process_time() - cpu, time.perf_counter() - wall


def main(reference: Path, folder: Path, seed: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    groups: dict[str, list[tuple[float, ...]]] = {}
    for number, (group, name, content, network) in enumerate(cases(reference)):
        true = evaluate(as_policy(network), arms=100).score
        torch.save(content, path := folder / f"{number:03}.pth")
        actor, *seconds = timed(load_actor, path)
        score = evaluate(actor, arms=100).score
        groups.setdefault(group, []).append((abs(score - true), *seconds))
        print(f"{name:62}{true:5.1f} read {score:4.1f}  {actor.reading}  {actor.doubt}", flush=True)
    rows = []
    for group, results in groups.items():
        errors, cpu, wall = np.transpose(results)
        figures = errors.max(), np.median(cpu), cpu.max(), wall.max()
        rows.append((group, len(errors), (errors <= 3).sum(), *(f"{x:.1f}" for x in figures)))
    times = "choosing, median CPU s", "longest CPU s", "longest s"
    print(markdown_table(("", "files", "within 3 points", "largest error", *times), rows))
    _, cpu, wall = timed(grade, sorted(folder.iterdir())[:100])
    print(f"Grading the first 100 files: {wall:.0f} s, {cpu:.0f} of them on the CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    parser.add_argument("--seed", type=int, default=0, help="for the norms and the new networks")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(flags.reference, Path(temporary), flags.seed)
