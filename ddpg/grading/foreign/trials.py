"""Choosing among the readings of a file, by playing them briefly in the built-in simulator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from unity_reacher.simulator.env import EPISODE_STEPS, VectorReacher

from ...envs import sizes
from ...envs.episodes import episode_seed
from ...support.machine import one_thread
from .chains import Chain
from .frames import History, frames_in
from .layers import Layers
from .readings import (
    HANDICAPS,
    NOTHING,
    RARE,
    Known,
    Reading,
    other_bound,
    plain_readings,
    variations,
)

CHOOSING = 100  # the purpose of these episodes' seeds: no test plays their goals
HEAT, FINAL = (16, 150), (40, 400)  # arms and steps, for each reading
MAX_ENTRIES, FINALISTS, SETTLING = 96, 4, 20
ROUND_BUDGET = 2e10  # multiplications: large networks get fewer arms, then fewer steps
CHANCE, WEAK, STRONG, UNBEATABLE = 3.0, 10.0, 34.0, 37.0  # scores, of at most 40
MAX_TAXED = 24.0  # a handicap takes its share of no more: a wrong reading gains only so much
LUCK, MATTERS = 1.5, 3.0  # differences of scores


@dataclass
class Choice:
    reading: Reading
    tried: int = 0  # how many readings were played
    score: float = math.inf  # in its trial
    rival: Reading | None = None  # a less usual one, which plays better
    lead: float = 0.0  # by how much


class TooLarge(Exception):
    """The budget would not let these networks reach a goal."""


def choose(layers: Layers, chains: Sequence[Chain], known: Known) -> Choice:
    """The usual reading, unless it plays far worse than another."""
    plain = {
        chain: [
            reading.harder(HANDICAPS["chain"] * (chain is not chains[0]))
            for reading in plain_readings(layers, chain, known)
        ]
        for chain in chains
    }
    usual = plain[chains[0]][0]
    try:
        if (score := play([usual], *FINAL).mean()) >= UNBEATABLE:
            return Choice(usual, 1, score)
        heats = _heats(plain, known)
        by_merit = sorted(heats, key=lambda reading: _merit(reading, heats), reverse=True)
        best = [usual, *by_merit[:FINALISTS], max(heats, key=heats.__getitem__)]
        best += [other for reading in by_merit[:2] for other in other_bound(reading, known)]
        finalists = list(dict.fromkeys(best))
        scores = dict(zip(finalists, play(finalists, *FINAL).mean(1), strict=True))
    except TooLarge:
        return Choice(usual)
    winner, tried = max(scores, key=lambda r: _merit(r, scores)), len(heats | scores)
    if scores[winner] < max(CHANCE, scores[usual] + LUCK):  # the luckiest of many would flatter
        winner = usual
    rival = max(scores, key=scores.__getitem__)
    lead = scores[rival] - scores[winner]
    return Choice(winner, tried, scores[winner], rival if lead > MATTERS else None, lead)


def _merit(reading: Reading, scores: dict[Reading, float]) -> float:
    return scores[reading] - reading.handicap * min(scores[reading], MAX_TAXED)


def _heats(plain: dict[Chain, list[Reading]], known: Known) -> dict[Reading, float]:
    """Short plays of the plain readings. Each later heat tries what is near the leader."""
    first, *others = plain.values()
    entries = first + [r for each in others for r in each if r.handicap < RARE]
    scores: dict[Reading, float] = {}
    for _ in range(3):
        likeliest = dict.fromkeys(sorted(entries, key=lambda reading: reading.handicap))
        entries = [reading for reading in likeliest if reading not in scores][:MAX_ENTRIES]
        if not entries:
            break
        # Neighbours share their stages.
        entries.sort(key=lambda r: ([*plain].index(r.chain), r.words()[0]))
        scores |= zip(entries, play(entries, *HEAT).mean(1), strict=True)
        leader = max(scores, key=lambda reading: _merit(reading, scores))
        entries = list(plain[leader.chain])
        if _merit(leader, scores) < STRONG:
            common = [r for r in entries if r.activations == entries[0].activations]
            entries += [other for r in (leader, *common) for other in variations(r, known)]
    return scores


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
    history = History(frames_in(readings[0].chain[0].fan_in))
    for step in range(steps):
        parts = zip(networks, torch.from_numpy(history(states)).split(rows), strict=True)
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
