"""Which classes make up the learner that the settings ask for."""

from typing import Any

from ..agent import Agent
from ..envs.task import Task
from ..errors import UserError
from ..learner import Learner
from ..settings.keys import own_keys
from ..settings.loading import changed
from ..settings.schema import OWN, AgentParams, Settings
from ..support.machine import check_memory
from ..support.seeding import seeded
from .fading import Fading
from .mirrored import Mirrored
from .noises import OtherNoise
from .own import own_classes
from .ppo import PPO
from .relabelled import Relabelled
from .scaled import Scaled
from .td3 import TD3, Smoothed, TwinCritics
from .warmup import WarmUp

NAMES: dict[type[Learner], str] = {
    PPO: "PPO",
    TD3: "TD3",
    TwinCritics: "DDPG with twin critics",
    Smoothed: "DDPG with target noise",
    Agent: "DDPG",
}
WRAPPERS = {
    "mirror": Mirrored,
    "relabel": Relabelled,
    "scale_inputs": Scaled,
    "warmup_steps": WarmUp,
    "noise_half_life": Fading,
}


def stock_learner(params: AgentParams) -> type[Learner]:
    if params.algorithm == "ppo":
        return PPO
    if params.twin_critics:
        return TD3 if params.target_noise else TwinCritics
    return Smoothed if params.target_noise else Agent


def suited(settings: Settings, own: type[Learner] | None) -> Settings:
    """The settings, with a named learner's defaults for the keys that were not given."""
    name = own.__name__ if own else NAMES[stock_learner(settings.agent_params)]
    if own:
        preferred: dict[str, Any] = {}
        for ancestor in reversed(own.__mro__):
            preferred |= vars(ancestor).get("defaults", {})
        given = settings.flat(given_only=True)
        settings = changed(settings, **{k: v for k, v in preferred.items() if k not in given})
        _check_agreement(settings.agent_params, own)
    keys = own_keys((own or Learner).Keys, settings.learner_params, name)
    return changed(settings, **{OWN: keys.model_dump(mode="json")})


def _check_agreement(params: AgentParams, own: type[Learner]) -> None:
    """A run's settings must not say TD3 or PPO of a learner that is neither, or the reverse."""
    claims: dict[type, tuple[str, bool]] = {PPO: ("algorithm", params.algorithm == "ppo")}
    if issubclass(own, Agent):
        claims[TwinCritics] = "twin_critics", params.twin_critics
        claims[Smoothed] = "target_noise", params.target_noise > 0
    for kind, (key, claimed) in claims.items():
        if claimed != issubclass(own, kind):
            raise UserError(
                f"{key} is {getattr(params, key)!r}, but {own.__name__} is "
                f"{'not ' * claimed}a subclass of {kind.__module__}.{kind.__name__}: "
                "change the setting, or the class's base"
            )


def learner_class(params: AgentParams, own: type[Learner] | None = None) -> type[Learner]:
    """Wrappers come before a reader's class, and noise after it, so that it can bring its own."""
    core = own or stock_learner(params)
    if not issubclass(core, Agent):
        return core
    before: list[type] = [kind for key, kind in WRAPPERS.items() if getattr(params, key)]
    after: list[type] = [OtherNoise] if params.noise != "ou" else []
    kinds: list[type] = [*before, core, *after]
    bases = [kind for kind in kinds if kind is core or not issubclass(core, kind)]
    bases = [kind for kind in bases if kind is not Agent]
    if not bases or bases == [core]:
        return core
    return type(core.__name__, tuple(bases), {"__module__": __name__})


def make_learner(settings: Settings, task: Task, own: type[Learner] | None = None) -> Learner:
    kind = learner_class(settings.agent_params, own)
    check_memory(kind.floats(settings.agent_params, task))
    with seeded(settings.general_params.seed):
        learner = kind(settings, task)
    if own:
        _check_parts(learner)
    return learner


def _check_parts(learner: Learner) -> None:
    name = type(learner).__name__
    if not hasattr(learner, "task"):
        raise UserError(f"{name}.__init__ must call super().__init__(settings, task)")
    for part in ("actor", "critic"):
        if not hasattr(learner, part):
            raise UserError(f"{name} needs a torch network as self.{part}")
    if isinstance(learner, Agent):
        trained = {p for o in learner.optimizers() for g in o.param_groups for p in g["params"]}
        for part in ("actor", "critic"):
            if trained.isdisjoint(getattr(learner, part).parameters()):
                raise UserError(
                    f"No optimizer holds the weights of {name}'s {part}, so it would never learn: "
                    f"return the network from make_{part}, in place of setting self.{part}"
                )


def why_autograd(learner: Learner, edits: dict[str, str]) -> str | None:
    """What keeps the hand-derived update from standing in for this learner's, if anything."""
    p = learner.params
    if own := own_classes(type(learner)):
        return f"{own[0].__name__} is your own learner"
    if edits:
        return f"you changed {', '.join(edits)}"
    if learner.device != "cpu":
        return f"device is {learner.device!r}"
    if (p.norm, p.activation) != ("none", "relu"):
        return f"norm is {p.norm!r}" if p.norm != "none" else f"activation is {p.activation!r}"
    return None
