"""Options of replay, for whatever buffer the agent has."""

from functools import cached_property

import numpy as np

from ddpg.buffer import Batch
from unity_reacher.simulator.relabelling import bearing, give_goals, hands

from ..envs.episodes import Step
from ..envs.returns import Parts, Transitions
from .params import Option


class Relabelling(Option):
    """A share of each batch is replayed as if its goals had been near the hands.

    This is hindsight replay (Andrychowicz et al., 2017). The buffer keeps what really happened.
    """

    def learn(self, sample: Batch[np.ndarray]) -> None:
        p = self.params
        count = round(p.relabel * len(sample.states))
        states, next_states = sample.states[:count], sample.next_states[:count]
        angles = bearing(hands(states)) + self.rng.normal(0, np.radians(p.relabel_spread), count)
        speeds = self.rng.uniform(-1, 1, count) * p.goal_speed
        sample.rewards[:count] = give_goals(states, next_states, angles, speeds, p.goal_size)
        super().learn(sample)


class NStep(Option):
    """A transition has up to `n_step` real rewards, so it is stored once those have come."""

    waiting: tuple[Parts, ...] = ()  # the last ones of an episode, until the next step

    @cached_property
    def returns_to_come(self) -> Transitions:
        return Transitions(self.params.gamma, self.params.n_step)

    def reset(self, seed: int | None = None, noise_scale: float = 1.0) -> None:
        super().reset(seed, noise_scale)
        self.waiting += tuple(self.returns_to_come.flush())

    def step(self, *played: np.ndarray, ended: np.ndarray, usable: np.ndarray) -> None:  # type: ignore[override]
        nothing = [part[:0] for part in (*played, usable)]
        step = Step._make([*played, ended, usable, usable])
        whole, self.waiting = [nothing, *self.waiting, *self.returns_to_come.add(step)], ()
        *transitions, self.spans = map(np.concatenate, zip(*whole, strict=True))
        super().step(*transitions)

    def discounts(self, terminated: np.ndarray) -> np.ndarray:
        return self.params.gamma**self.spans * np.logical_not(terminated)
