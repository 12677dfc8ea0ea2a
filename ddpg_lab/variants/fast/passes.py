"""Torch's networks as flat arrays, with forward and backward passes that allocate nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from .kernels import adam_step, add_bias_relu, back_through_relu

MOMENTS = "exp_avg", "exp_avg_sq"


class Flat:
    """A module's weights, gradients and Adam's two moments, each moved into one row of a table.

    Matrices lie as (inputs, outputs), the order that BLAS multiplies fastest.
    """

    def __init__(self, module: nn.Module, optimizer: torch.optim.Adam | None = None) -> None:
        self.parameters = parameters = list(module.parameters())
        self.optimizer, self.steps = optimizer, 0
        self.table = aligned(4 if optimizer else 2, sum(_padded(p.numel()) for p in parameters))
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
                for name, moment in zip(MOMENTS, moments, strict=True):
                    state[name] = moment.copy_(state.get(name, moment))

    def descend(self) -> None:
        assert self.optimizer
        group = self.optimizer.param_groups[0]
        self.steps += 1
        constants = group["betas"], group["eps"], float(group["weight_decay"])
        adam_step(self.table, group["lr"], self.steps, *constants)

    def release(self) -> None:
        """Back to torch's own layout: its fused Adam silently misreads a transposed moment."""
        for p in self.parameters:
            p.data, p.grad = p.data.clone(memory_format=torch.contiguous_format), None
            if self.optimizer:
                state = self.optimizer.state[p]
                for name in MOMENTS:
                    state[name] = state[name].clone(memory_format=torch.contiguous_format)
                state["step"] = torch.tensor(float(self.steps))


def _padded(count: int) -> int:
    return -(-count // 16) * 16


def aligned(rows: int, columns: int, purpose: object = None) -> np.ndarray:
    return torch.zeros(rows, columns).numpy()  # torch aligns to a cache line; numpy does not


class Pass:
    """The forward and backward pass of one network, for a fixed number of rows."""

    def __init__(
        self, network: Any, rows: int, memory: Callable[..., np.ndarray], actions: int = 0
    ) -> None:
        """`actions` is their size, for a critic."""
        layers: list[Any] = [each for each in network.children() if isinstance(each, nn.Linear)]
        self.w = [layer.weight.detach().numpy().T for layer in layers]
        self.b = [layer.bias.detach().numpy() for layer in layers]
        self.dw = [layer.weight.grad.numpy().T for layer in layers]
        self.db = [layer.bias.grad.numpy() for layer in layers]
        role = type(network)
        self.y = [memory(rows, len(b), (role, k)) for k, b in enumerate(self.b)]
        self.dy = [memory(rows, len(b), ("dy", k)) for k, b in enumerate(self.b)]
        self.x = list(self.y)  # each layer's latest input
        self.last = len(layers) - 1
        self.join: int = getattr(network, "action_layer", 0) if actions else -1
        self.joined = memory(rows, len(self.w[self.join]), "joined")
        self.own = len(self.w[self.join]) - actions

    def forward(self, x: np.ndarray, actions: np.ndarray | None = None) -> np.ndarray:
        for k, y in enumerate(self.y):
            if k == self.join:
                self.joined[:, : self.own], self.joined[:, self.own :] = x, actions
                x = self.joined
            self.x[k] = x
            x = np.dot(x, self.w[k], y)
            if k < self.last:
                add_bias_relu(y, self.b[k])
        x += self.b[-1]
        return x

    def backward(self, dy: np.ndarray) -> None:
        """Fill in the gradient of every weight, given that of the output."""
        dy.sum(0, out=self.db[-1])
        for k in range(self.last, -1, -1):
            np.dot(self.x[k].T, dy, self.dw[k])
            if k:
                dy = self._down(k, dy, self.db[k - 1])

    def action_gradient(self, dy: np.ndarray) -> np.ndarray:
        for k in range(self.last, self.join, -1):
            dy = self._down(k, dy, np.empty_like(self.db[k - 1]))
        return np.dot(dy, self.w[self.join][self.own :].T)

    def _down(self, k: int, dy: np.ndarray, dbias: np.ndarray) -> np.ndarray:
        dy = np.dot(dy, self.w[k][: len(self.b[k - 1])].T, self.dy[k - 1])
        back_through_relu(dy, self.y[k - 1], dbias)
        return dy
