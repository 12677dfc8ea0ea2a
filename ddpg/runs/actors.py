"""An actor that came from a file, ours or anyone's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from ..errors import UserError

MIN_ATOMS = 21  # a critic with this many outputs or more gives a distribution of values


@dataclass(repr=False, eq=False)
class SavedActor:
    """Call it on observations to get noise-free actions."""

    path: Path
    network: nn.Module  # from raw observations to actions in [-1, 1]
    state_size: int
    action_size: int
    note: str = ""  # what had to be assumed
    trained_on: str | None = None
    task: dict[str, Any] = field(default_factory=dict)  # the settings that name its own task
    reading: str = "as saved"  # the activation, norms and bound, in a few words
    doubt: str = ""  # why that reading may be wrong

    def __repr__(self) -> str:
        return f"SavedActor({str(self.path)!r})"

    @torch.no_grad()
    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self.network(torch.as_tensor(states, dtype=torch.float32)).numpy()

    @property
    def widths(self) -> list[int]:
        """Of its input and of each linear layer."""
        shapes = [tensor.shape for tensor in self.network.state_dict().values() if tensor.ndim == 2]
        widths = [fan_in for _, fan_in in shapes[:1]]
        for width, fan_in in shapes:
            if fan_in == widths[-1]:  # and not a second head
                widths.append(width)
        return widths

    def check_sizes(self, state_size: int, action_size: int) -> None:
        if (self.state_size, self.action_size) == (state_size, action_size):
            return
        takes_actions = self.state_size == state_size + action_size
        if (self.action_size == 1 and (takes_actions or self.state_size == state_size)) or (
            takes_actions and self.action_size >= MIN_ATOMS
        ):
            raise critic_error(self.path)
        raise UserError(
            f"{self.path} is for another task: it turns {self.state_size} observations into "
            f"{self.action_size} actions, and this environment has {state_size} and {action_size}."
            + (f" It was trained on: {self.trained_on}." if self.trained_on else "")
            + " Give another file, or name its task with --gym-id."
        )


class HoldsCritic(UserError):
    """A file has no actor, only a critic."""


def critic_error(path: Path) -> HoldsCritic:
    return HoldsCritic(f"{path} holds a critic, which cannot act: give the actor's file")
