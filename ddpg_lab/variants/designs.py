"""Networks that the lesson's two hidden layers cannot express."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

import ddpg.networks

from ..errors import UserError
from ..networks import Actor, Critic, Design, Network
from ..support.seeding import seeded
from .params import Option

OBSERVE_EVERY = 25  # steps: neighbouring states are alike
LESSONS: dict[str, object] = {"norm": "none", "activation": "relu", "action_layer": 0}
LESSONS |= {"hand_to_goal": False, "scale_inputs": False}


def beyond_the_lesson(params: Any) -> list[str]:
    """The settings that ask for other networks than the lesson's."""
    depths = [key for key in ("actor_layers", "critic_layers") if len(getattr(params, key)) != 2]
    return depths + [key for key, usual in LESSONS.items() if getattr(params, key) != usual]


class Designed(Option):
    """Its networks are those of `ddpg_lab.networks`."""

    @cached_property
    def design(self) -> Design:
        return Design.of(self.params, self.task.state_size)

    def make_actor(self, kind: type[nn.Module] = Actor) -> nn.Module:
        self._check(kind, "Actor")
        return kind(*self.task[:2], self.params.actor_layers, self.generator, self.design)

    def make_critic(self, kind: type[nn.Module] = Critic, outputs: int = 1) -> nn.Module:
        self._check(kind, "Critic")
        return kind(*self.task[:2], self.params.critic_layers, self.generator, outputs, self.design)

    def _check(self, kind: type, base: str) -> None:
        if not issubclass(kind, Network):
            raise UserError(
                f"{kind.__name__} cannot follow {', '.join(beyond_the_lesson(self.params))}: take "
                f"that back, or make it a subclass of ddpg_lab.networks.{base}"
            )


class Scaling(Option):
    """The inputs' running mean and spread follow the states that go into the buffer."""

    design: Design

    def step(self, states: np.ndarray, *rest: np.ndarray) -> None:  # type: ignore[override]
        if self.steps % OBSERVE_EVERY == 0 and self.design.inputs and len(states):
            self.design.inputs.observe(self.tensor(states))
        super().step(states, *rest)


@seeded(0)
def lesson_has_other_networks() -> bool:
    """Whether a reader's edit has made the lesson's networks compute what ours do not."""
    states, actions = torch.linspace(-9, 9, 40).view(8, 5), torch.linspace(-1, 1, 16).view(8, 2)

    def answers(actor: Any, critic: Any) -> torch.Tensor:
        rng = torch.Generator().manual_seed(0)
        chosen = actor(5, 2, (6, 7), rng)(states)
        return torch.column_stack([chosen, critic(5, 2, (6, 7), rng, 1)(states, actions)])

    try:
        lessons = answers(ddpg.networks.Actor, ddpg.networks.Critic)
    except (RuntimeError, TypeError, ValueError):
        return True
    return not torch.equal(lessons, answers(Actor, Critic))
