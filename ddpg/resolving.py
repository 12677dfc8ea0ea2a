"""The one place where what a user asked for becomes the settings of a run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from gymnasium.vector import VectorEnv

from .agent import Agent
from .envs import make_env, task_of
from .envs.task import Task
from .errors import UserError
from .learner import Learner
from .own.adapter import Adapter
from .settings.keys import own_keys
from .settings.loading import changed
from .settings.schema import OWN, AgentParams, Settings
from .variants.ppo import PPO
from .variants.table import NAMES, learners_defaults, stock_learner
from .variants.td3 import Smoothed, TwinCritics


@contextmanager
def opened(
    asked: Settings, own: type[Learner] | None = None
) -> Iterator[tuple[Settings, VectorEnv, Task]]:
    """The run's settings, and its environment."""
    chosen = resolved(asked, own)  # a learner's defaults may choose the environment
    with closing(make_env(chosen)) as env:
        task = task_of(env, chosen)
        yield resolved(asked, own, task), env, task


def resolved(asked: Settings, own: type[Learner] | None, task: Task | None = None) -> Settings:
    """A key that was given wins. Then come the learner's defaults, the task's, and our own."""
    values = (learners_defaults(own) if own else {}) | asked.flat(given_only=True)
    if task:
        values = _offered(task, cut=values.get("late_after") is not None) | values
    kind = own or stock_learner(asked.agent_params)
    keys = own_keys(kind.Keys, values.get(OWN, {}), NAMES.get(kind, kind.__name__))
    settings = changed(asked, **values | {OWN: keys.model_dump(mode="json")})
    if own:
        _check_learner(settings.agent_params, own)
    if task and not issubclass(kind, Adapter):
        _check_task(settings.agent_params, task)
    return settings


def _offered(task: Task, cut: bool) -> dict[str, Any]:
    """`cut` says that the run rests by its episodes, and not by its score."""
    offered = {"solved_score": task.offers.target, "rest_at": None if cut else task.offers.mastered}
    return offered | ({} if task.offers.mirrors else {"mirror": False})


def _check_task(params: AgentParams, task: Task) -> None:
    if params.mirror and not task.offers.mirrors:
        raise UserError("mirror knows only the Reacher's symmetry: set it to false for this task")
    if params.relabel and not task.offers.goals:
        raise UserError("relabel knows only the Reacher's goals: set it to 0 for this task")


def _check_learner(params: AgentParams, own: type[Learner]) -> None:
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
