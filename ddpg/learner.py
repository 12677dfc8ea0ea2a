"""What the training loop needs of a learner, and the tools that learners share."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import ConfigDict
from torch import Tensor, nn

from .envs.episodes import Step
from .envs.task import Task
from .errors import UserError
from .inputs import Inputs
from .networks import Actor, paired
from .settings.keys import Keys, own_keys
from .settings.schedules import Pace
from .settings.schema import AgentParams, Settings
from .support.sources import watch

__all__ = ["Learner", "adam", "descend", "learning", "paired", "traced"]

_ACTORS_FORWARD = Actor.forward


class Params(AgentParams):
    """A learner's copy of the settings. It may change them, and the changes are saved."""

    model_config = ConfigDict(frozen=False, extra="allow")

    def changes(self) -> dict[str, Any]:
        """What has been set since it was made."""
        return {key: getattr(self, key) for key in sorted(self.model_fields_set)}


class Learner(ABC):
    """All that a learner's attributes hold is saved with its run, and restored on resuming."""

    Keys: ClassVar[type[Keys]] = Keys  # its own settings, which it reads from `self.keys`
    defaults: ClassVar[dict[str, Any]] = {}  # settings that it prefers, where none is given
    reads: ClassVar[Collection[str]] = ()  # settings that its own methods obey
    ignores: ClassVar[Collection[str]] = ()  # and those that have no effect on it
    actor: nn.Module  # from raw observations to noise-free actions in [-1, 1]
    critic: nn.Module

    def __init__(self, settings: Settings, task: Task) -> None:
        general = settings.general_params
        self.params = Params.model_construct(set(), **dict(settings.agent_params))
        self.keys: Any = own_keys(self.Keys, settings.learner_params, type(self).__name__)
        self.task, self.device = task, general.device
        self.pace = Pace(updates_per_step=settings.trainer_params.updates_per_step)
        add_goal = task.offers.features and self.params.hand_to_goal
        self.inputs = Inputs(task.state_size, add_goal, self.params.scale_inputs)
        self.generator = torch.Generator().manual_seed(general.seed)
        self.rng = np.random.default_rng(general.seed)
        self.actor_losses: list[float] = []
        self.critic_losses: list[float] = []

    def begin_episode(self, seed: int, pace: Pace) -> None:
        """Reseed, so that a resumed run draws what an unbroken one would, and take up the pace."""
        self.rng, self.pace = np.random.default_rng([seed, 1]), pace
        self.actor_losses, self.critic_losses = [], []
        for optimizer in self.optimizers():
            for group in optimizer.param_groups:
                group["lr"] = group.setdefault("initial_lr", group["lr"]) * pace.lr_scale

    @abstractmethod
    def act(self, states: np.ndarray) -> np.ndarray:
        """An exploring action in [-1, 1] for each arm."""

    @abstractmethod
    def step(self, step: Step) -> None:
        """Remember a step, and learn if it is time."""

    def end_episode(self) -> None:  # noqa: B027
        """The environment is about to be reset."""

    @abstractmethod
    def value(self, states: Tensor, actions: Tensor) -> Tensor:
        """The discounted reward that the critic expects, times `reward_scale`."""

    @torch.no_grad()
    def greedy(self, states: np.ndarray) -> np.ndarray:
        return self.actor(self.tensor(states)).cpu().numpy()

    @torch.no_grad()
    def estimate(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`value`, in the environment's units."""
        values = self.value(self.tensor(states), self.tensor(actions))
        return values.cpu().numpy().reshape(len(states)) / self.params.reward_scale

    def keep_loss(self, role: str, loss: Tensor) -> None:
        """Record the loss of the "actor" or the "critic", which must be one to learn from."""
        if not isinstance(loss, Tensor):
            problem = f"returned {loss!r:.40}, not a tensor: does it end by returning the loss?"
        elif loss.numel() != 1:
            problem = f"returned a tensor of shape {tuple(loss.shape)}: take its .mean()"
        elif not loss.requires_grad:
            problem = "returned a loss that depends on no weight: is it detached?"
        else:
            losses = self.actor_losses if role == "actor" else self.critic_losses
            return losses.append(loss.item())
        raise UserError(f"{type(self).__name__}.{role}_loss {problem}")

    def saved_networks(self) -> dict[str, nn.Module]:
        """What goes in the two checkpoints."""
        return {"actor": self.actor, "critic": self.critic}

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return [each for each in vars(self).values() if isinstance(each, torch.optim.Optimizer)]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)

    def copy(self, network: nn.Module) -> nn.Module:
        """A target network. All networks share the one input scaling."""
        return deepcopy(network, {id(self.inputs): self.inputs})


def actions_and_z(actor: nn.Module, states: Tensor) -> tuple[Tensor, Tensor]:
    """The actor's method of that name. A `forward` that a reader wrote is never passed over."""
    if isinstance(actor, Actor) and getattr(actor.forward, "__func__", None) is _ACTORS_FORWARD:
        return actor.actions_and_z(states)
    actions, _, z = traced(actor, states)
    return actions, z


def weights_of(optimizer: torch.optim.Optimizer) -> list[Tensor]:
    groups = optimizer.param_groups
    return [each for group in groups for each in group["params"] if each.requires_grad]


# For readers' own learners. The lesson writes these out.


def adam(network: nn.Module, lr: float, weight_decay: float = 0.0) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), lr, weight_decay=weight_decay, fused=True)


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


@contextmanager
def learning(network: nn.Module) -> Iterator[None]:
    """Training mode, which matters to batch norm and dropout."""
    network.train()
    try:
        yield
    finally:
        network.eval()


def traced(network: nn.Module, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`network(states)`, and what went into and came out of its last linear layer on the way."""
    last: list[Tensor] = []

    def keep(layer: nn.Module, given: tuple[Tensor], result: Tensor) -> None:
        last[:] = given[0], result

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(keep))
        return network(states), last[0], last[1]


watch(__name__)
