"""The update of `agent.py` and `td3.py`, several times faster.

Autograd spends most of a small update on bookkeeping. Here gradients are derived by hand, matrix
products write into preallocated arrays, and all that lies between is a compiled loop.
The torch networks and optimizers are views of the same memory while it runs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np

from ddpg.buffer import Batch

from ..params import Option
from ..td3 import Smoothed, Twins
from .kernels import F32, lerp
from .passes import Flat, Pass, aligned


class ByHand(Option):
    """Within `faster`, its `greedy` and `learn` are those of `Update`."""

    update: Any = None

    @cached_property
    def reported_losses(self) -> dict[str, list[float]]:
        """There is no backward pass for the recorder to see them in."""
        return {"actor": [], "critic": []}

    @contextmanager
    def faster(self) -> Iterator[None]:
        self.update = Update(self)
        try:
            yield
        finally:
            for flat in self.update.flats:
                flat.release()
            self.update = None

    def greedy(self, states: np.ndarray) -> np.ndarray:
        return self.update.greedy(states) if self.update else super().greedy(states)

    def learn(self, sample: Batch[np.ndarray]) -> None:
        self.update.learn(sample)


class Update:
    def __init__(self, agent: ByHand) -> None:
        rows, arms = agent.params.batch_size, agent.task.arms
        self.agent, self.inputs = agent, getattr(agent.actor, "inputs", None)
        self.flat_actor = Flat(agent.actor, agent.actor_optimizer)
        self.flat_critics = Flat(agent.critic, agent.critic_optimizer)
        target_actor, target_critics = Flat(agent.target_actor), Flat(agent.target_critic)
        self.flats = self.flat_actor, self.flat_critics, target_actor, target_critics
        self.followers = [
            (target_actor.table[0], self.flat_actor.table[0]),
            (target_critics.table[0], self.flat_critics.table[0]),
        ]
        # Passes that never overlap share their arrays, so that these stay in the processor's cache.
        memory = cache(aligned)
        self.acting = Pass(agent.actor, arms, memory)
        self.mu = Pass(agent.actor, rows, memory)
        self.target_mu = Pass(agent.target_actor, rows, memory)
        self.qs, self.target_qs = (
            [
                Pass(q, rows, memory, agent.task.action_size)
                for q in (critic if isinstance(critic, Twins) else [critic])
            ]
            for critic in (agent.critic, agent.target_critic)
        )
        self.minus_mean = np.full((rows, 1), -1 / rows, F32)  # the gradient of -mean(Q)

    def seen(self, states: np.ndarray) -> np.ndarray:
        """What the networks see, by the very module that is saved with them."""
        inputs = self.inputs
        if inputs and (inputs.add_goal or inputs.scale):
            return inputs(self.agent.tensor(states)).numpy()
        return np.ascontiguousarray(states, F32)

    def greedy(self, states: np.ndarray) -> np.ndarray:
        return np.tanh(self.acting.forward(self.seen(states)))

    def learn(self, sample: Batch[np.ndarray]) -> None:
        agent, p = self.agent, self.agent.params
        x = self.seen(sample.next_states)
        actions = np.tanh(self.target_mu.forward(x))
        if isinstance(agent, Smoothed):
            actions = (actions + agent.smoothing(len(x))).clip(-1, 1)
        next_value = reduce(np.minimum, [q.forward(x, actions).copy() for q in self.target_qs])
        y = p.reward_scale * sample.rewards + sample.discounts * next_value[:, 0]

        x, loss = self.seen(sample.states), 0.0
        for q in self.qs:
            error = q.forward(x, sample.actions) - y[:, None]
            loss += float(np.vdot(error, error)) / len(error)
            q.backward(error * (2 / len(error)))
        self.flat_critics.descend()
        agent.reported_losses["critic"].append(loss)

        agent.updates += 1
        if agent.updates % p.actor_every == 0:
            z = self.mu.forward(x)
            actions, penalty = np.tanh(z), p.tanh_penalty / z.size
            value = self.qs[0].forward(x, actions)
            agent.reported_losses["actor"].append(
                float(np.vdot(value, self.minus_mean) + penalty * np.vdot(z, z))
            )
            slope = self.qs[0].action_gradient(self.minus_mean)
            self.mu.backward(slope * (1 - actions * actions) + 2 * penalty * z)
            self.flat_actor.descend()
            for target, source in self.followers:
                lerp(target, source, p.tau)
