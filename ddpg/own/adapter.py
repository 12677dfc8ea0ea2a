"""A reader's whole agent, in the course's shape or their own, as a learner of ours.

It acts, stores and learns by its own code and its own hyperparameters. We only play the part of
the course's loop, and look on.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import JsonValue, create_model
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ..envs.episodes import Step
from ..envs.task import Task
from ..learner import Learner, weights_of
from ..settings.keys import Keys
from ..settings.schedules import Pace
from ..settings.schema import Settings
from ..support.modes import evaluating
from ..variants.unused import AGENT, NOISE, UPDATES
from .calling import GAMMA, READY, SCALE, Driver, Manner, build, on_backward, parameters, takes
from .checks.process import ask
from .checks.roles import Net
from .importing import load, source_of
from .parts import numbers, of_kind, parts

MEASURED = "gamma", "tau", "actor_lr", "critic_lr", "weight_decay", "batch_size", "buffer_size"
SECONDS = 120  # for trying it out before it trains
RESUME = (
    "A resume keeps its networks, targets and optimizers. Its replay memory, noise and counters "
    "begin anew, so the scores differ from an unbroken run's."
)


class Theirs:
    """The agent. A run saves its `state_dict` and no more: a memory may hold a million objects."""

    def __init__(self, driver: Driver, found: dict[str, Any]) -> None:
        self.driver, self.found, self.parts = driver, found, parts(driver.agent)
        self.numbers = {
            name: value
            for name, value in numbers(self.parts).items()
            if value and not re.search(r"(?i)seed|(state|action|obs\w*)_(size|dim)", name)
        }
        self.loss: Tensor | None = None

    def _stateful(self) -> dict[str, Any]:
        found = of_kind(parts(self.driver.agent), nn.Module | Optimizer | LRScheduler)  # type: ignore[arg-type]
        inner = {
            m for each in found.values() if isinstance(each, nn.Module) for m in each.children()
        }
        return {path: part for path, part in found.items() if part not in inner}

    def state_dict(self) -> dict[str, Any]:
        return {path: part.state_dict() for path, part in self._stateful().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for path, part in self._stateful().items():
            part.load_state_dict(state[path])


class Adapter(Learner):
    maker: ClassVar[Callable[..., Any]]  # the reader's class, or their function that builds one
    readings: ClassVar[dict[str, dict[str, Any]]]
    ignores = tuple(sorted(AGENT | NOISE | UPDATES | {"algorithm", "lr_decay", "lr_floor"}))

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        kind, general = type(self), settings.general_params
        usual = {name: field.default for name, field in kind.Keys.model_fields.items()}
        keys = {name: value for name, value in self.keys if value != usual[name]}
        source = source_of(kind.maker)
        if (key := repr((task[1:4], keys))) not in kind.readings:
            found, *more = ask(source or kind.maker, SECONDS, task=task, keys=keys)
            measured = {name: value for each in more for name, value in each["measured"].items()}
            kind.readings[key] = found | {"measured": dict.fromkeys(MEASURED) | measured}
        found = kind.readings[key]
        # Its file runs again, so that nothing is left in its globals from an earlier run.
        maker = load(source, afresh=True) if source else kind.maker
        agent = build(maker, task, general.seed, general.device, keys)
        self.theirs = Theirs(Driver(agent, task, Manner(*found["manner"])), found)
        self.actor, self.critic = (
            self.theirs.parts[p] for p in (found["actor"], found["critic"][0])
        )
        self.device = next(self.actor.parameters()).device.type  # its own code chooses
        self.params.reward_scale = found["measured"].get("reward_scale") or 1.0
        self.params.gamma = self._gamma() or self.params.gamma
        for optimizer in of_kind(self.theirs.parts, Optimizer).values():
            optimizer.register_step_post_hook(self._keep_loss)

    def _gamma(self) -> float | None:
        written = (
            v for name, v in self.theirs.numbers.items() if re.search(GAMMA, name) and v <= 1
        )
        return self.theirs.found["measured"]["gamma"] or next(written, None)

    def begin_episode(self, seed: int, pace: Pace) -> None:
        super().begin_episode(seed, pace)
        self.theirs.driver.reset()

    def act(self, states: np.ndarray) -> np.ndarray:
        return self.theirs.driver.act(states).astype(np.float32)

    def step(self, step: Step) -> None:
        with on_backward(self._see_loss):
            for call in self.theirs.driver.calls(step):
                call()

    def _see_loss(self, loss: Tensor, backward: Callable[[], None]) -> None:
        self.theirs.loss = loss.detach()
        backward()

    def _keep_loss(self, optimizer: Optimizer, *_: object) -> None:
        """The last loss belongs to the network that is then moved."""
        loss, self.theirs.loss = self.theirs.loss, None
        for network, losses in (self.actor, self.actor_losses), (self.critic, self.critic_losses):
            if loss is not None and not set(weights_of(optimizer)).isdisjoint(network.parameters()):
                losses.append(loss.mean().item())

    def greedy(self, states: np.ndarray) -> np.ndarray:
        with evaluating(self.actor):
            return super().greedy(states)

    def value(self, states: Tensor, actions: Tensor) -> Tensor:
        path, method, order = self.theirs.found["critic"]
        with evaluating(self.critic):
            return Net(path, self.critic, "critic", method, order)(states, actions)[0].squeeze(-1)

    @torch.no_grad()
    def estimate(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """NaN for a critic that gives several numbers: only its own code can read them."""
        values = self.value(self.tensor(states), self.tensor(actions)).cpu().numpy()
        is_one = values.shape == (len(states),)
        return values / self.params.reward_scale if is_one else np.full(len(states), np.nan)

    def copy_to_targets(self) -> None:
        for online, target in self.theirs.found["targets"].items():
            self.theirs.parts[target].load_state_dict(self.theirs.parts[online].state_dict())

    def described(self) -> dict[str, Any]:
        """For the run's record."""
        measured, theirs = self.theirs.found["measured"], self.theirs
        shown = {k: v for k, v in measured.items() if k in MEASURED or v not in (1, None)}
        return {"arms": self.task.arms, "hyperparameters": shown, "numbers": theirs.numbers}

    def notes(self) -> list[str]:
        """What its author should know of how it is run."""
        theirs, name, arms = self.theirs, type(self).__name__, self.task.arms
        driver, optimizers = theirs.driver, of_kind(theirs.parts, Optimizer).values()
        scales = [key for key, (on, _) in driver.exploring.items() if on is SCALE]
        said = [
            f"{name} trains by its own hyperparameters, and by none of ours. {RESUME}",
            f"It stores one arm's row at a time, so it is called {arms} times at each step."
            * (driver.manner.steps != "all" and arms > 1),
            f"Your loop is not here to call {driver.manner.learns}, so ours calls it once at each "
            f"step, from {READY:,} transitions on." * bool(driver.manner.learns),
            f"Your loop is not here to choose {', '.join(scales)}, so act gets {SCALE}."
            * bool(scales),
            "Its act changes the states or the actions outside the actor. Checkpoints hold the "
            "actor alone, so tests and replays leave that out: move it into the actor's forward."
            * (not theirs.found["is_policy"]),
            "Its networks have been trained before: they are shared with an earlier agent. Run the "
            "cell that defines it again, to start from scratch."
            * any(each.state for each in optimizers),
            "Its γ could not be read, so the plots discount what was earned by "
            f"{self.params.gamma}." * (not self._gamma()),
            "The scale of its rewards could not be read, so the plots show its critic's estimate "
            "as if it learned from the plain rewards."
            * (not theirs.found["measured"].get("reward_scale")),
        ]
        return list(filter(None, said))


@cache
def adapted(maker: Callable[..., Any]) -> type[Adapter]:
    """Whatever else its constructor takes as a plain value becomes a key of the learner's own."""
    supplied = takes(maker)
    fields: dict[str, Any] = {
        p.name: (JsonValue, None if p.default is p.empty else p.default)
        for p in parameters(maker)
        if p.name not in supplied.values() and not hasattr(Keys, p.name) and p.name[0] != "_"
        if p.default is p.empty or isinstance(p.default, int | float | str)
    }
    members = {
        "maker": staticmethod(maker),
        "readings": {},
        "Keys": create_model("Keys", __base__=Keys, **fields),
        "ignores": () if "device" in supplied else ("device",),
        "__doc__": maker.__doc__,
        "__module__": maker.__module__,
    }
    return type(maker.__name__, (Adapter,), members)
