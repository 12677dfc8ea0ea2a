"""The learner that the settings ask for: a class, and the options that are added to it."""

from collections.abc import Callable
from typing import Any

from ..agent import Agent
from ..envs.task import Task
from ..errors import UserError
from ..learner import Learner, weights_of
from ..settings.schema import AgentParams, Settings
from ..support.machine import check_memory
from ..support.seeding import seeded
from .exploring import fade, warm_up
from .noises import other_noise
from .ppo import PPO
from .replay import mirror, relabel, scale_inputs
from .sizes import numbers_held
from .td3 import TD3, Smoothed, TwinCritics

NAMES: dict[type[Learner], str] = {
    PPO: "PPO",
    TD3: "TD3",
    TwinCritics: "DDPG with twin critics",
    Smoothed: "DDPG with target noise",
    Agent: "DDPG",
}
Option = Callable[[Agent, Settings], None]


def stock_learner(params: AgentParams) -> type[Learner]:
    if params.algorithm == "ppo":
        return PPO
    if params.twin_critics:
        return TD3 if params.target_noise else TwinCritics
    return Smoothed if params.target_noise else Agent


def own_classes(kind: type) -> list[type]:
    """The classes among a learner's ancestors that the reader wrote."""
    return [c for c in kind.__mro__ if issubclass(c, Learner) and c not in (*NAMES, Learner)]


def learners_defaults(own: type[Learner]) -> dict[str, Any]:
    return {k: v for each in own.__mro__[::-1] for k, v in vars(each).get("defaults", {}).items()}


def options(p: AgentParams) -> list[Option]:
    """Those that are on, in the order that they are added. A later one wraps an earlier."""
    switches: dict[Option, object] = {
        other_noise: p.noise != "ou",
        fade: p.noise_half_life,
        warm_up: p.warmup_steps,
        scale_inputs: p.scale_inputs,
        mirror: p.mirror,
        relabel: p.relabel,
    }
    return [option for option, on in switches.items() if on]


def make_learner(settings: Settings, task: Task, own: type[Learner] | None = None) -> Learner:
    check_memory(numbers_held(settings.agent_params, task))
    with seeded(settings.general_params.seed):
        learner = (own or stock_learner(settings.agent_params))(settings, task)
    if own:
        _check_parts(learner)
    if isinstance(learner, Agent):
        for add in options(settings.agent_params):
            add(learner, settings)
    return learner


def _check_parts(learner: Learner) -> None:
    name = type(learner).__name__
    if not hasattr(learner, "task"):
        raise UserError(f"{name}.__init__ must call super().__init__(settings, task)")
    for part in ("actor", "critic"):
        if not hasattr(learner, part):
            raise UserError(f"{name} needs a torch network as self.{part}")
    if isinstance(learner, Agent):
        trained = {weights for each in learner.optimizers() for weights in weights_of(each)}
        for part in ("actor", "critic"):
            if trained.isdisjoint(getattr(learner, part).parameters()):
                raise UserError(
                    f"No optimizer holds the weights of {name}'s {part}, so it would never learn: "
                    f"return the network from make_{part}, in place of setting self.{part}"
                )
