"""The passes and gradient steps of `variants/ppo.py`, by hand. The rest of its `learn` stays."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ..ppo import PPO, Sample
from .kernels import back_through_relu
from .passes import FastInputs, Flat, Pass, aligned

HALF_LOG_TAU = math.log(math.tau) / 2


class GaussianPass(Pass):
    """An actor's pass, with the head for the spread beside its last layer."""

    def __init__(self, actor: Any, rows: int, memory: Callable[..., np.ndarray]) -> None:
        super().__init__(actor, rows, memory)
        weight, bias = actor.log_std.weight, actor.log_std.bias
        self.head = weight.detach().numpy().T, bias.detach().numpy()
        self.dhead = weight.grad.numpy().T, bias.grad.numpy()

    def distribution(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the log of the spread."""
        mean, (w, b) = np.tanh(self.forward(x)), self.head
        return mean, -np.maximum(np.dot(self.x[-1], w) + b, 0)

    def backward_from_both(self, dz: np.ndarray, dhead: np.ndarray) -> None:
        np.dot(self.x[-1].T, dhead, self.dhead[0])
        dhead.sum(0, out=self.dhead[1])
        self.from_head = np.dot(dhead, self.head[0].T)
        self.backward(dz)

    def _down(self, k: int, dy: np.ndarray, dbias: np.ndarray) -> np.ndarray:
        if k < self.last:
            return super()._down(k, dy, dbias)
        dy = np.dot(dy, self.w[k].T, self.dy[k - 1])
        dy += self.from_head
        back_through_relu(dy, self.y[k - 1], dbias)
        return dy


class PPOUpdate:
    replaces = "policy", "values", "improve"

    def __init__(self, learner: PPO) -> None:
        self.learner = learner
        self.flat_actor = Flat(learner.actor, learner.actor_optimizer)
        self.flat_critic = Flat(learner.critic, learner.critic_optimizer)
        self.flats = self.flat_actor, self.flat_critic
        self.passes = lru_cache(8)(self._passes)  # a rollout's batches differ in size

    def _passes(self, rows: int) -> tuple[FastInputs, GaussianPass, Pass]:
        learner, memory = self.learner, cache(aligned)
        actor, critic = (
            GaussianPass(learner.actor, rows, memory),
            Pass(learner.critic, rows, memory),
        )
        return FastInputs(learner.inputs, rows), actor, critic

    def policy(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs, actor, _ = self.passes(len(states))
        mean, log_spread = actor.distribution(inputs(states))
        return mean, np.exp(log_spread)

    def values(self, states: np.ndarray) -> np.ndarray:
        rows, size = states.reshape(-1, states.shape[-1]), self.learner.params.batch_size
        values = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            inputs, _, critic = self.passes(len(some))
            values[start : start + size] = critic.forward(inputs(some), some[:, :0])[:, 0]
        return values.reshape(states.shape[:-1])

    def improve(self, sample: Sample) -> None:
        learner, p, rows = self.learner, self.learner.params, len(sample.states)
        inputs, actor, critic = self.passes(rows)
        x = inputs(sample.states)

        mean, log_spread = actor.distribution(x)
        sharpness = np.exp(-log_spread)
        u = (sample.actions - mean) * sharpness
        ratio = np.exp((-u * u / 2 - log_spread - HALF_LOG_TAU).sum(1) - sample.log_p)
        gain = ratio * sample.advantages
        clipped = ratio.clip(1 - p.clip_range, 1 + p.clip_range) * sample.advantages
        learner.actor_losses.append(-float(np.minimum(gain, clipped).mean()))
        dlog_p = (gain * (gain <= clipped) / -rows)[:, None]
        actor.backward_from_both(
            dlog_p * u * sharpness * (1 - mean * mean), dlog_p * (1 - u * u) * (log_spread < 0)
        )
        self.flat_actor.descend(p.max_grad_norm)

        error = critic.forward(x, x[:, :0]) - sample.returns[:, None]
        learner.critic_losses.append(float(np.vdot(error, error)) / rows)
        critic.backward(error * (2 / rows))
        self.flat_critic.descend(p.max_grad_norm)
