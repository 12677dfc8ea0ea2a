"""The update of `agent.py`, several times faster. A student can skip this file.

Autograd spends most of a small update on bookkeeping. Here gradients are derived by hand, matrix
products write into preallocated arrays, and all that lies between is a compiled loop.
The torch networks and optimizers are views of the same memory, so saving and loading are shared.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import nn

from ...agent import Agent
from ...buffer import Batch
from ...inputs import LIMIT, MIN_VARIANCE, Inputs
from ...networks import Network
from ...settings.schema import AgentParams
from .tiles import dot, dot_transposed

F32 = np.float32
TINY = F32(1e-30)  # Adam's moments of a dead unit decay into subnormals, which are slow

# Not all of fastmath: a NaN must survive, for the trainer to see it.
kernel = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})


def supports(params: AgentParams, device: str) -> bool:
    return params.fast_update and params.norm == "none" and device == "cpu"


@kernel
def add_bias_relu(y: np.ndarray, bias: np.ndarray) -> None:
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            value = y[i, j] + bias[j]
            y[i, j] = F32(0) if value < 0 else value


@kernel
def back_through_relu(dy: np.ndarray, y: np.ndarray, dbias: np.ndarray) -> None:
    for j in range(len(dbias)):
        dbias[j] = 0
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            value = dy[i, j] * F32(y[i, j] > 0)
            dy[i, j] = value
            dbias[j] += value


@kernel
def adam_step(
    table: np.ndarray, lr: float, step: int, betas: tuple[float, float], eps: float
) -> None:
    weights, grads, first, second = table[0], table[1], table[2], table[3]
    beta1, beta2 = betas
    root = np.sqrt(1 - beta2**step)
    rate, floor = F32(lr * root / (1 - beta1**step)), F32(eps * root)
    gain1, gain2 = F32(1 - beta1), F32(1 - beta2)
    for i in range(len(weights)):
        m = first[i] + gain1 * (grads[i] - first[i])
        v = second[i] + gain2 * (grads[i] * grads[i] - second[i])
        first[i] = F32(0) if abs(m) < TINY else m
        second[i] = F32(0) if v < TINY else v
        weights[i] -= rate * m / (np.sqrt(v) + floor)


@kernel
def lerp(target: np.ndarray, source: np.ndarray, tau: float) -> None:
    for i in range(len(target)):
        target[i] += F32(tau) * (source[i] - target[i])


@kernel
def extend(states: np.ndarray, out: np.ndarray) -> None:
    """`Inputs.extended`: copy the states and, if `out` has room, add the way to the goal."""
    n = states.shape[1]
    for i in range(len(states)):
        s = out[i]
        for j in range(n):
            s[j] = states[i, j]
        if len(s) > n:
            x, y, z, w = s[16], s[17], s[18], s[19]
            s[n] = s[26] - s[13] - F32(6) * (x * y - z * w)
            s[n + 1] = s[27] - s[14] - F32(3) + F32(6) * (x * x + z * z)
            s[n + 2] = s[28] - s[15] - F32(6) * (y * z + x * w)
            s[n + 3] = np.sqrt(s[n] * s[n] + s[n + 1] * s[n + 1] + s[n + 2] * s[n + 2])


@kernel
def standardise(x: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> None:
    for j in range(x.shape[1]):
        gain = F32(1) / np.sqrt(variance[j] + F32(MIN_VARIANCE))
        for i in range(x.shape[0]):
            x[i, j] = min(max((x[i, j] - mean[j]) * gain, F32(-LIMIT)), F32(LIMIT))


class FastInputs:
    """`Inputs.forward`, into one preallocated array."""

    def __init__(self, inputs: Inputs, rows: int) -> None:
        self.out = np.zeros((rows, inputs.size), F32)
        self.moments = (inputs.mean.numpy(), inputs.variance.numpy()) if inputs.scale else None

    def __call__(self, states: np.ndarray) -> np.ndarray:
        extend(states, self.out)
        if self.moments:
            standardise(self.out, *self.moments)
        return self.out


class Flat:
    """A module's weights, gradients and Adam's two moments, each moved into one row of a table.

    Matrices lie as (inputs, outputs), the order that BLAS multiplies fastest.
    """

    def __init__(self, module: nn.Module, optimizer: torch.optim.Adam | None = None) -> None:
        parameters = list(module.parameters())
        self.optimizer, self.steps = optimizer, 0
        self.table = _aligned(4 if optimizer else 2, sum(_padded(p.numel()) for p in parameters))
        start = 0
        for p in parameters:
            rows = torch.from_numpy(self.table[:, start : start + p.numel()])
            weights, grads, *moments = (row.view(p.shape[::-1]).t() for row in rows)
            start += _padded(p.numel())
            p.data = weights.copy_(p.data)
            p.grad = grads
            if optimizer:
                state = optimizer.state[p]
                self.steps = int(state.get("step", 0))
                for name, moment in zip(("exp_avg", "exp_avg_sq"), moments, strict=True):
                    state[name] = moment.copy_(state.get(name, moment))

    def descend(self) -> None:
        assert self.optimizer
        group = self.optimizer.param_groups[0]
        self.steps += 1
        adam_step(self.table, group["lr"], self.steps, group["betas"], group["eps"])

    def optimizer_state(self) -> dict[str, Any]:
        """In torch's own layout: its fused Adam misreads a transposed moment, with no error."""
        assert self.optimizer
        saved = self.optimizer.state_dict()
        saved["state"] = {
            index: {name: moment.contiguous() for name, moment in state.items()}
            | {"step": torch.tensor(float(self.steps))}
            for index, state in saved["state"].items()
        }
        return saved


def _padded(count: int) -> int:
    return -(-count // 16) * 16


def _aligned(rows: int, columns: int, purpose: object = None) -> np.ndarray:
    return torch.zeros(rows, columns).numpy()  # torch aligns to a cache line; numpy does not


class Pass:
    """The forward and backward pass of one network, for a fixed number of rows."""

    def __init__(self, network: Network, rows: int, memory: Callable[..., np.ndarray]) -> None:
        layers: list[Any] = network.layers
        self.w = [layer.weight.detach().numpy().T for layer in layers]
        self.b = [layer.bias.detach().numpy() for layer in layers]
        self.dw = [layer.weight.grad.numpy().T for layer in layers]
        self.db = [layer.bias.grad.numpy() for layer in layers]
        role = type(network)
        self.y = [memory(rows, len(b), (role, k)) for k, b in enumerate(self.b)]
        self.dy = [memory(rows, len(b), ("dy", k)) for k, b in enumerate(self.b)]
        self.wt = [memory(len(after), len(b), "wt") for b, after in pairwise(self.b)]
        self.x = list(self.y)  # each layer's latest input
        self.last = len(layers) - 1
        self.join: int = getattr(network, "action_layer", -1)
        self.joined = memory(rows, len(self.w[self.join]), "joined")
        self.own = len(self.b[self.join - 1]) if self.join > 0 else network.inputs.size

    def forward(self, x: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        for k, y in enumerate(self.y):
            if k == self.join:
                self.joined[:, : self.own], self.joined[:, self.own :] = x, actions
                x = self.joined
            self.x[k] = x
            x = dot(x, self.w[k], y)
            if k < self.last:
                add_bias_relu(y, self.b[k])
        x += self.b[-1]
        return x

    def backward(self, dy: np.ndarray) -> None:
        """Fill in the gradient of every weight, given that of the output."""
        dy.sum(0, out=self.db[-1])
        for k in range(self.last, -1, -1):
            dot(self.x[k].T, dy, self.dw[k])
            if k:
                dy = self._down(k, dy, self.db[k - 1])

    def action_gradient(self, dy: np.ndarray) -> np.ndarray:
        for k in range(self.last, self.join, -1):
            dy = self._down(k, dy, np.empty_like(self.db[k - 1]))
        return np.dot(dy, self.w[self.join][self.own :].T)

    def _down(self, k: int, dy: np.ndarray, dbias: np.ndarray) -> np.ndarray:
        dy = dot_transposed(dy, self.w[k][: len(self.b[k - 1])], self.dy[k - 1], self.wt[k - 1])
        back_through_relu(dy, self.y[k - 1], dbias)
        return dy


class FastAgent(Agent):
    """`Agent`, with `greedy` and `learn` replaced. Tests hold the two to the same numbers."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._bind()

    def _bind(self) -> None:
        rows, arms = self.params.batch_size, self.noise.shape[0]
        self.flat_actor = Flat(self.actor, self.actor_optimizer)
        self.flat_critics = Flat(self.critics, self.critic_optimizer)
        self.followers = [
            (Flat(self.target_actor).table[0], self.flat_actor.table[0]),
            (Flat(self.target_critics).table[0], self.flat_critics.table[0]),
        ]
        # Passes that never overlap share their arrays, so that these stay in the processor's cache.
        memory = cache(_aligned)
        self.acting, self.acting_inputs = (
            Pass(self.actor, arms, memory),
            FastInputs(self.inputs, arms),
        )
        self.batch_inputs = FastInputs(self.inputs, rows)
        self.mu, self.target_mu = (
            Pass(self.actor, rows, memory),
            Pass(self.target_actor, rows, memory),
        )
        self.qs = [Pass(critic, rows, memory) for critic in self.critics]  # type: ignore[arg-type]
        self.target_qs = [Pass(critic, rows, memory) for critic in self.target_critics]
        self.minus_mean = np.full((rows, 1), -1 / rows, F32)  # the gradient of -mean(Q)

    def greedy(self, states: np.ndarray) -> np.ndarray:
        if len(states) != self.noise.shape[0]:
            return super().greedy(states)
        return np.tanh(self.acting.forward(self.acting_inputs(states)))

    def learn(self, sample: Batch[np.ndarray]) -> None:
        p = self.params
        x = self.batch_inputs(sample.next_states)
        actions = np.tanh(self.target_mu.forward(x))
        if p.target_noise:
            actions = (actions + self.smoothing()).clip(-1, 1)
        next_value = reduce(np.minimum, [q.forward(x, actions).copy() for q in self.target_qs])
        y = p.reward_scale * sample.rewards + sample.discounts * next_value[:, 0]

        x, loss = self.batch_inputs(sample.states), 0.0
        for q in self.qs:
            error = q.forward(x, sample.actions) - y[:, None]
            loss += float(np.vdot(error, error)) / len(error)
            q.backward(error * (2 / len(error)))
        self.flat_critics.descend()
        self.critic_losses.append(loss)

        self.updates += 1
        if self.updates % p.actor_every == 0:
            z = self.mu.forward(x)
            actions, penalty = np.tanh(z), p.tanh_penalty / z.size
            value = self.qs[0].forward(x, actions)
            self.actor_losses.append(
                float(np.vdot(value, self.minus_mean) + penalty * np.vdot(z, z))
            )
            slope = self.qs[0].action_gradient(self.minus_mean)
            self.mu.backward(slope * (1 - actions * actions) + 2 * penalty * z)
            self.flat_actor.descend()
            for target, source in self.followers:
                lerp(target, source, p.tau)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "actor_optimizer": self.flat_actor.optimizer_state(),
            "critic_optimizer": self.flat_critics.optimizer_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._bind()
