"""What the training loop needs of a learner, and the part that DDPG and PPO share."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .envs.episodes import Step
from .inputs import Inputs
from .settings.schema import AgentParams


class Pace(NamedTuple):
    """The trainer's schedules, at one episode. A learner obeys them and never changes them."""

    lr_scale: float = 1.0
    noise_scale: float = 1.0
    updates_per_step: float = 1.0


class Learner(ABC):
    actor: nn.Module
    critic: nn.Module
    actor_optimizer: torch.optim.Adam
    critic_optimizer: torch.optim.Adam

    def __init__(self, params: AgentParams, state_size: int, seed: int, device: str) -> None:
        self.params, self.device, self.pace = params, device, Pace()
        self.inputs = Inputs(state_size, params.hand_to_goal, params.scale_inputs)
        self.generator = torch.Generator().manual_seed(seed)
        self.rng = np.random.default_rng(seed)
        self.actor_losses: list[float] = []
        self.critic_losses: list[float] = []

    def begin_episode(self, seed: int, pace: Pace) -> None:
        """Reseed, so that a resumed run draws what an unbroken one would, and take up the pace."""
        self.rng, self.pace = np.random.default_rng([seed, 1]), pace
        self.actor_losses, self.critic_losses = [], []
        self.actor_optimizer.param_groups[0]["lr"] = self.params.actor_lr * pace.lr_scale
        self.critic_optimizer.param_groups[0]["lr"] = self.params.critic_lr * pace.lr_scale

    @abstractmethod
    def act(self, states: np.ndarray) -> np.ndarray:
        """An exploring action in [-1, 1] for each arm."""

    @abstractmethod
    def step(self, step: Step) -> None:
        """Remember a step, and learn if it is time."""

    @abstractmethod
    def end_episode(self) -> None:
        """The environment is about to be reset."""

    @abstractmethod
    def estimate(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The discounted reward that the critic expects, in the environment's units."""

    @abstractmethod
    def parts(self) -> dict[str, Any]:
        """Everything with a state that must outlive an episode, by name."""

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self.parts().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self.parts().items():
            part.load_state_dict(state[name])

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, max_norm: float | None = None) -> float:
    """One step down a loss, for this optimizer's parameters only."""
    parameters = optimizer.param_groups[0]["params"]
    optimizer.zero_grad()
    loss.backward(inputs=parameters)
    if max_norm:
        nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()
    return loss.item()


def adam(network: nn.Module, lr: float) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), lr, fused=True)
