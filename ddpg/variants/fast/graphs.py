"""The lesson's own update on a GPU: recorded once an episode as a CUDA graph, then replayed.

Networks this small spend their time launching kernels, and a graph launches them all at once.
Nothing is derived again here: what is recorded is a call of `Agent.learn`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agent import Agent
from ...buffer import Batch
from ..td3 import Smoothed


@contextmanager
def as_graphs(agent: Agent) -> Iterator[None]:
    """For one episode, since a graph holds the learning rates with which it was recorded."""
    graphs = Graphs(agent)
    stand_ins: list[tuple[object, str, Any]] = [
        (agent, "learn", graphs.learn),
        (agent, "keep_loss", graphs.keep_loss),
        (agent, "smoothing", lambda rows: graphs.smoothing),
    ]
    if not agent.params.relabel:  # which changes a batch on the CPU
        stand_ins.append((agent.buffer, "sample", DeviceBuffer(agent, graphs.rows).sample))
    groups = [group for each in agent.optimizers() for group in each.param_groups]
    for owner, name, stand_in in stand_ins:
        vars(owner)[name] = stand_in
    for group in groups:
        group["capturable"] = True
    try:
        yield
    finally:
        for owner, name, _ in stand_ins:
            del vars(owner)[name]
        for group in groups:
            group["capturable"] = False
        for optimizer in agent.optimizers():
            optimizer.zero_grad()  # these lie in the graphs' memory


class DeviceBuffer:
    """A copy of the buffer's rows on the GPU. The buffer still chooses, and is what is saved."""

    def __init__(self, agent: Agent, batch: Tensor) -> None:
        self.buffer, self.batch, self.parts = agent.buffer, batch, agent.buffer.columns(batch)
        self.rows = torch.empty(self.buffer.rows.shape, device=batch.device)
        self.copied = self.buffer.added - len(self.buffer)

    def sample(self, size: int) -> Batch[Tensor]:
        while self.copied < self.buffer.added:  # twice, where the ring wraps round
            start = self.copied % len(self.rows)
            new = self.buffer.rows[start : start + self.buffer.added - self.copied]
            self.rows[start : start + len(new)].copy_(torch.from_numpy(new))
            self.copied += len(new)
        places = torch.from_numpy(self.buffer.choose(size)).to(self.rows.device)
        torch.index_select(self.rows, 0, places, out=self.batch)
        return self.parts


class Graphs:
    """One graph for the updates in which the actor learns, and one for the others."""

    def __init__(self, agent: Agent) -> None:
        size, width = agent.params.batch_size, agent.buffer.rows.shape[1]
        self.agent, self.stream = agent, torch.cuda.Stream()
        # A graph reads and writes the same memory every time.
        self.rows = torch.zeros(size, width, device=agent.device)
        self.smoothing = torch.zeros(size, agent.task.action_size, device=agent.device)
        self.losses: dict[str, Tensor] = {}
        self.graphs: dict[bool, tuple[torch.cuda.CUDAGraph, dict[str, Tensor]]] = {}

    def keep_loss(self, role: str, loss: Tensor) -> None:
        self.losses[role] = loss.detach()

    def learn(self, sample: Batch[Any]) -> None:
        agent = self.agent
        if isinstance(sample.states, np.ndarray):
            self.rows.copy_(torch.from_numpy(np.column_stack(sample)))
        if isinstance(agent, Smoothed):
            self.smoothing.copy_(torch.from_numpy(Smoothed.smoothing(agent, len(self.rows))))
        with_actor = (agent.updates + 1) % agent.params.actor_every == 0
        if with_actor in self.graphs:
            graph, losses = self.graphs[with_actor]
            graph.replay()
        else:  # torch must have run it once, on the stream that will record it
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                losses = self._update()
            torch.cuda.current_stream().wait_stream(self.stream)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=self.stream):
                self.graphs[with_actor] = graph, self._update()  # recorded, and not run
        agent.updates += 1
        agent.critic_losses.append(losses["critic"].item())
        if with_actor:
            agent.actor_losses.append(losses["actor"].item())

    def _update(self) -> dict[str, Tensor]:
        """The lesson's update. It is counted in `learn`, since a replay runs no Python."""
        self.losses = {}
        batch: Any = self.agent.buffer.columns(self.rows)
        Agent.learn(self.agent, batch)
        self.agent.updates -= 1
        return self.losses
