"""The lesson's own update on a GPU: recorded once an episode as a CUDA graph, then replayed.

Networks this small spend their time launching kernels, and a graph launches them all at once.
Nothing is derived again here: what is recorded is a call of `Agent.learn`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ddpg.buffer import Batch

from ..params import Option
from ..td3 import Smoothed


class Graphs:
    """One graph for the updates in which the actor learns, and one for the others."""

    def __init__(self, agent: Option) -> None:
        size, width = agent.params.batch_size, agent.buffer.rows.shape[1]
        self.stream = torch.cuda.Stream()
        # A graph reads and writes the same memory every time.
        self.rows = torch.zeros(size, width, device=agent.device)
        self.smoothing = torch.zeros(size, agent.task.action_size, device=agent.device)
        self.losses: dict[str, Tensor] = {}
        self.recorded: dict[bool, tuple[torch.cuda.CUDAGraph, dict[str, Tensor]]] = {}


class AsGraphs(Option):
    graphs: Any = None

    @cached_property
    def reported_losses(self) -> dict[str, list[Any]]:
        return {"actor": [], "critic": []}

    @contextmanager
    def faster(self) -> Iterator[None]:
        """For one episode, since a graph holds the learning rates with which it was recorded."""
        optimizers = self.actor_optimizer, self.critic_optimizer
        groups = [group for each in optimizers for group in each.param_groups]
        self.graphs = Graphs(self)
        for group in groups:
            group["capturable"] = True
        try:
            yield
        finally:
            self.graphs = None
            for group in groups:
                group["capturable"] = False
            for optimizer in optimizers:
                optimizer.zero_grad()  # these lie in the graphs' memory

    def smoothing(self, rows: int) -> Tensor:
        return self.graphs.smoothing

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        self.graphs.losses["critic"] = (loss := super().critic_loss(batch)).detach()
        return loss

    def actor_loss(self, batch: Batch[Tensor]) -> Tensor:
        self.graphs.losses["actor"] = (loss := super().actor_loss(batch)).detach()
        return loss

    def learn(self, sample: Batch[np.ndarray]) -> None:
        graphs = self.graphs
        graphs.rows.copy_(torch.from_numpy(np.column_stack(sample)))
        if isinstance(self, Smoothed):
            graphs.smoothing.copy_(torch.from_numpy(Smoothed.smoothing(self, len(graphs.rows))))
        with_actor = (self.updates + 1) % self.params.actor_every == 0
        if with_actor in graphs.recorded:
            graph, losses = graphs.recorded[with_actor]
            graph.replay()
        else:  # torch must have run it once, on the stream that will record it
            graphs.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(graphs.stream):
                losses = self._update()
            torch.cuda.current_stream().wait_stream(graphs.stream)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=graphs.stream):
                graphs.recorded[with_actor] = graph, self._update()  # recorded, and not run
        self.updates += 1
        for role, loss in losses.items():
            self.reported_losses[role].append(loss.clone())

    def _update(self) -> dict[str, Tensor]:
        """The lesson's update. It is counted in `learn`, since a replay runs no Python."""
        self.graphs.losses = {}
        super().learn(self.buffer.columns(self.graphs.rows))
        self.updates -= 1
        return self.graphs.losses
