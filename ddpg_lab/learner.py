"""Two helpers for a learner's own code."""

import torch
from torch import Tensor, nn

from .networks import traced

__all__ = ["descend", "traced"]


def weights_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    groups = optimizer.param_groups
    return [each for group in groups for each in group["params"] if each.requires_grad]


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, max_norm: float | None = None) -> float:
    """One step down a loss, for this optimizer's parameters only."""
    parameters = weights_of(optimizer)
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=parameters)
    if max_norm:
        nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()
    return loss.item()
