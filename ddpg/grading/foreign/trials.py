"""Choosing among the readings of a file, by playing them briefly in the built-in simulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from unity_reacher.simulator.env import EPISODE_STEPS, VectorReacher

from ...envs import sizes
from ...envs.episodes import episode_seed
from ...support.machine import one_thread
from .chains import Chain
from .layers import Layers
from .readings import NOTHING, Known, Reading, other_bound, plain_readings, variations

CHOOSING = 100  # the purpose of these episodes' seeds: no test plays their goals
HEAT, FINAL = (16, 150), (40, 400)  # arms and steps, for each reading
MAX_ENTRIES, FINALISTS, SETTLING = 96, 4, 20
ROUND_BUDGET = 2e10  # multiplications: large networks get fewer arms, then fewer steps
CHANCE, WEAK, STRONG = 3.0, 20.0, 36.0  # scores
CLOSE, MAX_LUCK = 1.0, 1.0  # differences of scores


@dataclass
class Choice:
    reading: Reading
    tried: int = 0  # how many readings were played
    rival: Reading | None = None  # another that plays about as well
    weak: bool = False  # none plays well


class TooLarge(Exception):
    """The budget would not let these networks reach a goal."""


def choose(layers: Layers, chains: Sequence[Chain], known: Known) -> Choice:
    """Heats for the plain readings, more for odd ones if none is strong, then a longer final."""
    plain = {
        chain: [
            replace(reading, handicap=reading.handicap + (chain is not chains[0]))
            for reading in plain_readings(layers, chain, known)
        ]
        for chain in chains
    }
    usual = plain[chains[0]][0]
    entries = plain[chains[0]] + [
        reading
        for chain in chains[1:]
        for reading in plain[chain]
        if known.activation or {*reading.activations} <= {"relu", "tanh"}
    ]
    try:
        ranking = _heats(entries, plain, known)
        best = list(dict.fromkeys([usual, *ranking[:FINALISTS]]))
        finalists = best + [other for r in ranking[:2] for other in other_bound(r, known)]
        scores = dict(zip(finalists, play(finalists, *FINAL), strict=True))
    except TooLarge:
        return Choice(usual)
    winner = usual
    for rival in sorted(finalists, key=lambda reading: reading.handicap):
        lead = scores[rival] - scores[winner]
        if lead.mean() > rival.handicap - winner.handicap + min(_luck(lead), MAX_LUCK):
            winner = rival
    tried = len({*ranking, *finalists})
    if scores[winner].mean() < CHANCE:  # the luckiest of many would flatter an untrained actor
        return Choice(usual, tried, weak=True)
    leads = {r: scores[winner] - scores[r] for r in finalists if r is not winner}
    close = [r for r, lead in leads.items() if lead.mean() < max(CLOSE, _luck(lead))]
    closest = min(close, key=lambda r: (r.resembles(winner), r.handicap), default=None)
    return Choice(winner, tried, closest, scores[winner].mean() < WEAK)


def _heats(
    entries: list[Reading], plain: dict[Chain, list[Reading]], known: Known
) -> list[Reading]:
    """All that were played, best first. Each later heat tries what is near the leader."""
    merit: dict[Reading, float] = {}
    for _ in range(3):
        likeliest = dict.fromkeys(sorted(entries, key=lambda reading: reading.handicap))
        entries = [reading for reading in likeliest if reading not in merit][:MAX_ENTRIES]
        entries.sort(
            key=lambda r: ([*plain].index(r.chain), r.activations)
        )  # neighbours share their stages
        if not entries:
            break
        for reading, scores in zip(entries, play(entries, *HEAT), strict=True):
            merit[reading] = scores.mean() - reading.handicap
        leader = max(merit, key=merit.__getitem__)
        entries = list(plain[leader.chain])
        if merit[leader] < STRONG:
            common = [r for r in entries if r.activations == entries[0].activations]
            entries += [other for r in (leader, *common) for other in variations(r, known)]
    return sorted(merit, key=merit.__getitem__, reverse=True)


def _luck(lead: np.ndarray) -> float:
    """The mean lead that the draw of goals could explain: two standard errors."""
    return float(2 * lead.std() / len(lead) ** 0.5)


@one_thread()
@torch.inference_mode()
def play(readings: Sequence[Reading], arms: int, steps: int) -> np.ndarray:
    """For each reading and goal, what a whole episode would score at the rate seen."""
    seed = episode_seed(0, CHOOSING, steps)
    weights = sum(layer.fan_in * layer.width for r in readings for layer in r.chain)
    arms = int(np.clip(ROUND_BUDGET / (weights * steps), 4, arms))
    steps = min(steps, int(ROUND_BUDGET / (weights * arms)))
    if steps < 2 * SETTLING:
        raise TooLarge
    goals, _ = VectorReacher(arms).reset(seed=seed)
    env = VectorReacher(arms * len(readings))
    states, _ = env.reset(options={"observations": np.tile(goals, (len(readings), 1))})
    groups = [list(group) for _, group in groupby(readings, lambda reading: reading.chain)]
    networks = [_side_by_side(group, arms) for group in groups]
    rows, action_size = [arms * len(group) for group in groups], sizes(env)[1]
    earned = np.zeros(env.num_envs)
    for step in range(steps):
        parts = zip(networks, torch.from_numpy(states).split(rows), strict=True)
        actions = torch.cat([network(part)[:, :action_size] for network, part in parts])
        states, rewards, *_ = env.step(actions.nan_to_num().numpy())
        earned += rewards * (step >= SETTLING)
    return earned.reshape(-1, arms) * EPISODE_STEPS / (steps - SETTLING)


def _side_by_side(readings: list[Reading], arms: int) -> Callable[[Tensor], Tensor]:
    """Readings of one chain as one network, with `arms` rows each, so they share its products."""
    plan = []
    for column in zip(*(reading.stages() for reading in readings), strict=True):
        runs = [(stage.forward, arms * len(list(run))) for stage, run in groupby(column)]
        if any(stage is not NOTHING for stage in column):
            plan.append(tuple(zip(*runs, strict=True)))

    def network(x: Tensor) -> Tensor:
        for stages, rows in plan:
            parts = [
                stage(part) for stage, part in zip(stages, x.split_with_sizes(rows), strict=True)
            ]
            x = torch.cat(parts) if len(parts) > 1 else parts[0]
        return x

    return network
