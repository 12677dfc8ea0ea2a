"""What the training loop needs of a learner, and the tools that learners share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from .envs.episodes import Step
from .envs.task import Task
from .inputs import Inputs
from .settings.keys import Keys, own_keys, watched
from .settings.schedules import Pace
from .settings.schema import AgentParams, Settings
from .support.adam import Adam


class Learner(ABC):
    """All that a learner's attributes hold is saved with its run, and restored on resuming."""

    Keys: ClassVar[type[Keys]] = Keys  # its own settings, which it reads from `self.keys`
    defaults: ClassVar[dict[str, Any]] = {}  # settings that it prefers, where none is given
    actor: nn.Module  # from raw observations to noise-free actions in [-1, 1]
    critic: nn.Module

    def __init__(self, settings: Settings, task: Task) -> None:
        general = settings.general_params
        self.params = watched(settings.agent_params)
        self.keys: Any = own_keys(self.Keys, settings.learner_params, type(self).__name__)
        self.task, self.device, self.pace = task, general.device, Pace()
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

    @classmethod
    def floats(cls, params: AgentParams, task: Task) -> dict[str, int]:
        """A rough count of the numbers held, with the copy made in saving, by what sets each."""
        row = 2 * task.state_size + task.action_size + 2
        layers = params.actor_layers, params.critic_layers
        units = sum(map(sum, layers))
        return {
            "actor_layers and critic_layers": 14 * sum(weight_count(w, task) for w in layers),
            "batch_size": 4 * params.batch_size * (units + row),
            "arms": task.arms * (2 * units + (params.n_step + 2) * row),
            "buffer_size": 2 * params.buffer_size * row,
        }


def weight_count(widths: Sequence[int], task: Task) -> int:
    sizes = [task.state_size + task.action_size, *widths, task.action_size]
    return sum(a * b for a, b in pairwise(sizes))


def adam(network: nn.Module, lr: float, weight_decay: float = 0.0) -> torch.optim.Adam:
    return Adam(network.parameters(), lr, weight_decay=weight_decay, fused=True)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor, max_norm: float | None = None) -> float:
    """One step down a loss, for this optimizer's parameters only."""
    groups = optimizer.param_groups
    parameters = [each for group in groups for each in group["params"] if each.requires_grad]
    for parameter in parameters:
        parameter.grad = None
    loss.backward(inputs=parameters)
    if max_norm:
        nn.utils.clip_grad_norm_(parameters, max_norm)
    optimizer.step()
    return loss.item()


@contextmanager
def learning(network: nn.Module) -> Iterator[None]:
    """Training mode, which matters to batch norm and dropout. Networks rest in evaluation mode."""
    network.train()
    try:
        yield
    finally:
        network.eval()


def paired(target: nn.Module, network: nn.Module) -> list[tuple[Tensor, Tensor]]:
    """The weights of two networks side by side, with batch norm's running statistics."""
    slow, quick = ([*each.parameters(), *each.buffers()] for each in (target, network))
    return [
        (a, b) for a, b in zip(slow, quick, strict=True) if a is not b and a.is_floating_point()
    ]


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
