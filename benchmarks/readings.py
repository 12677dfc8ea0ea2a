"""Reading actors whose true scores we know, with no flags."""

import argparse
import copy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ddpg import Run, evaluate, load_actor, load_settings, train
from ddpg.agent import Agent
from ddpg.errors import muted
from ddpg.support.tables import markdown_table

from .layouts import LAYOUTS, as_policy, reference_actor

WIDTH, EPISODES, ARMS = 96, 8, 100


def stack(*between: Sequence[nn.Module], bound: type[nn.Module] = nn.Tanh) -> list[nn.Module]:
    """Hidden layers, each followed by its own stages."""
    stages: list[nn.Module] = []
    for number, after in enumerate(between):
        stages += [nn.Linear(WIDTH if number else 33, WIDTH), *after]
    return [*stages, nn.Linear(WIDTH, 4), bound()]


def norm() -> nn.Module:
    return nn.BatchNorm1d(WIDTH)


Networks = dict[str, Callable[[], list[nn.Module]]]
COMMON: Networks = {
    "ReLU": lambda: stack([nn.ReLU()], [nn.ReLU()]),
    "norm before ReLU": lambda: stack([norm(), nn.ReLU()], [nn.ReLU()]),
    "norm after ReLU": lambda: stack([nn.ReLU(), norm()], [nn.ReLU()]),
    "layer norms": lambda: stack(*([nn.LayerNorm(WIDTH), nn.ReLU()] for _ in range(2))),
    "LeakyReLU": lambda: stack([nn.LeakyReLU()], [nn.LeakyReLU()]),
    "Tanh": lambda: stack([nn.Tanh()], [nn.Tanh()]),
}
RARE: Networks = {
    "ELU": lambda: stack([nn.ELU()], [nn.ELU()]),
    "GELU": lambda: stack([nn.GELU()], [nn.GELU()]),
    "PReLU": lambda: stack([nn.PReLU()], [nn.PReLU()]),
    "LeakyReLU(0.2)": lambda: stack([nn.LeakyReLU(0.2)], [nn.LeakyReLU(0.2)]),
    "ReLU then Tanh": lambda: stack([nn.ReLU()], [nn.Tanh()]),
    "norms and SELU": lambda: [nn.BatchNorm1d(33), *stack(*([norm(), nn.SELU()] for _ in "12"))],
}


def learning(stages: list[nn.Module], seed: int) -> Iterator[nn.Module]:
    """A network after each episode of DDPG, until it has mastered the task."""
    actor = nn.Sequential(*stages)

    class Own(Agent):
        def make_actor(self) -> nn.Module:
            return actor

    with tempfile.TemporaryDirectory() as folder, muted():
        settings = load_settings(out=folder, episodes=EPISODES, seed=seed, critic_layers=[128, 64])
        for episode in train(Run.new(settings), learner=Own):
            yield copy.deepcopy(actor).eval()
            if episode.score > 37:
                return


def cases(reference: Path, seed: int) -> Iterator[tuple[str, str, Any, nn.Module]]:
    """A group, a name, what the author would have saved, and the network as the author ran it."""
    for path in sorted((reference / "policies").glob("*.npz")):
        layers, network = reference_actor(reference, path.stem)
        yield "public policies trained in Unity", path.stem, LAYOUTS["course"](layers), network
    for author in ("z33bs", "1jsingh", "koulakis_ppo_lr_0_00003_part2"):
        layers, network = reference_actor(reference, author)
        for name, layout in LAYOUTS.items():
            yield "three of them, in each layout", f"{author}, {name}", layout(layers), network
    for group, networks in {"common networks": COMMON, "rare networks": RARE}.items():
        for name, stages in networks.items():
            for network in list(learning(stages(), seed)):
                yield f"{group}, after each episode", name, network.state_dict(), network


def main(reference: Path, folder: Path, seed: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    folder.mkdir(parents=True, exist_ok=True)
    groups: dict[str, list[tuple[float, bool, bool]]] = {}
    for number, (group, name, content, network) in enumerate(cases(reference, seed)):
        true = evaluate(as_policy(network), arms=ARMS).score
        torch.save(content, path := folder / f"{number:03}.pth")
        actor = load_actor(path)
        score = evaluate(actor, arms=ARMS).score
        result = abs(score - true), bool(actor.doubt), (score >= 30) != (true >= 30)
        groups.setdefault(group, []).append(result)
        print(f"{number:03} {name:60}{true:5.1f} read {score:4.1f}  {actor.reading}  {actor.doubt}")
    rows = []
    for group, results in groups.items():
        errors, doubted, flipped = np.transpose(results)
        counts = errors <= 3, (errors > 3) * doubted, flipped
        rows.append((group, len(errors), *(int(c.sum()) for c in counts), f"{errors.max():.1f}"))
    columns = "within 3 points", "misses with a remark", "wrong side of 30", "largest error"
    print(markdown_table(("actors", "files", *columns), rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    parser.add_argument("--seed", type=int, default=0, help="for the norms and the new networks")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the actors")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(flags.reference, flags.keep or Path(temporary), flags.seed)
