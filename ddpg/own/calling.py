"""Building and calling an agent that was written for the course's loop, and not for ours.

What each parameter wants is read from its name. What a name cannot tell, such as whether `step`
takes one arm or all, is a `Manner`, which `checks/trial.py` finds by trying.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import Parameter
from typing import Any, NamedTuple

import numpy as np
import torch

from ..envs.episodes import Step
from ..envs.task import Task
from ..errors import UserError
from ..learner import Learner
from ..settings.schedules import Pace
from .parts import is_own_object, numbers, parts

_COUNT, _SIZE = "(n|nb|no|num|number|numberof|nr)", "(size|dims?|dimensions?|len|length|count|num)"
BUILT_WITH = {
    "state_size": f"{_COUNT}?(dim|size)?(s|n|states?|obs|observations?|inputs?|in|features)"
    f"(space)?{_SIZE}?",
    "action_size": f"{_COUNT}?(dim|size)?(a|acts?|actions?|outputs?|out)(space)?{_SIZE}?",
    "arms": f"{_COUNT}?(parallel)?(agents?|arms?|envs?|instances|workers){_SIZE}?(number)?",
    "seed": "(random|rand|rnd|rng)?seed",
    "device": "device",
    "high": "(actions?|a)(high|max|bound|limit)|(max|high)actions?",
    "low": "(actions?|a)(low|min)|(min|low)actions?",
}
TRANSITION = {
    "next_states": r".*(next|new|prime|tp1).*|(s|states?|obs)(2|1|_)|ns|sp",
    "states": r"(cur|curr|current|prev|last|old)?(s|states?|obs|observations?)(t|0)?",
    "actions": r"(a|acts?|actions?)t?",
    "rewards": r"(r|rews?|rewards?)t?",
    "dones": r"d|.*(done|terminal|terminated|finished).*",
}
CLOCK = {
    "t": r"t|ts|i|(i|n|num|cur|current|global|total)?(steps?|iter|iteration)(num.*|count.*|id.*)?"
    r"|time|.*time(step|stamp).*",
    "episode": r"(i|n|num|cur|current)?(ep|episodes?)(num.*|count.*|id.*|no)?",
    "arm": r"(i)?(agent|arm)(num|number|id|idx|index|no|i)?",
    "arms": BUILT_WITH["arms"],
}
EXPLORING = {
    "quiet": r".*(test|eval|determin|greedy|nonoise|exploit).*",
    "noisy": r"(add|use|with|apply|enable)?(noise|noisy|explore|exploration|exploring|stochastic)"
    r"|(is)?train(ing)?(mode)?",
    "scale": r"eps|epsilon|sigma|noise.+",
}
SCALE = 0.5  # of the noise, where the reader's loop would choose it
ACTS = "act|(get|select|choose|take|compute|predict)_?actions?|action|policy|predict"
RESETS = "reset|reset_?(noise|episode)|(new|begin|start)_episode"
LEARNS = r"(\w+_)?(learn|update|train|optimi[sz]e|replay)(_\w+)?"
READY = 2000  # transitions, after which we call a `learn` that `step` does not call itself
BUILDER = """Name a function of yours that builds it, such as:

    def build(state_size, action_size, num_agents, seed):
        return {name}(...)"""
WRAPPER = """Name a class of yours that wraps it, such as:

    class Wrapped:
        def __init__(self, state_size, action_size, num_agents, seed):
            self.agent = ...
        def act(self, states): ...  # returns the actions of all arms, with noise
        def step(self, states, actions, rewards, next_states, dones): ...  # stores, and learns"""


class Manner(NamedTuple):
    acts: str = "all"  # what `act` takes: "all" arms, one "row", or a "block" of one row
    acts_on_tensors: bool = False
    steps: str | None = None  # the same, for `step`
    steps_on_tensors: bool = False
    learns: str | None = None  # the method that the reader's loop calls, if `step` never learns


def parameters(function: Callable[..., Any]) -> list[Parameter]:
    spread = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    return [p for p in inspect.signature(function).parameters.values() if p.kind not in spread]


def meaning(parameter: Parameter, patterns: Mapping[str, str]) -> str | None:
    name = re.sub(r"(?<=.)_(?=.)", "", parameter.name.lower())
    return next((key for key, pattern in patterns.items() if re.fullmatch(pattern, name)), None)


def is_needed(parameter: Parameter) -> bool:
    return parameter.default is Parameter.empty


def takes(maker: Callable[..., Any]) -> dict[str, str]:
    """What the task supplies to a constructor or a function, and by which parameter."""
    found = [(meaning(p, BUILT_WITH), p.name) for p in parameters(maker)]
    return {key: name for key, name in found[::-1] if key}


def build(
    maker: Callable[..., Any], task: Task, seed: int, device: str, keys: Mapping[str, Any]
) -> Any:
    known = task._asdict() | {"seed": seed, "device": torch.device(device), "high": 1, "low": -1}
    given = {name: known[key] for key, name in takes(maker).items()} | dict(keys)
    if missing := [p.name for p in parameters(maker) if is_needed(p) and p.name not in given]:
        name = maker.__name__
        raise UserError(
            f"{name} needs {', '.join(missing)}, which only you can give. "
            + BUILDER.format(name=name)
        )
    return maker(**given)


def method(agent: object, pattern: str) -> Callable[..., Any] | None:
    """The first that is named by the earliest of the pattern's choices."""
    names = [n for n in dir(agent) if re.fullmatch(pattern, n)]
    names.sort(key=lambda name: name != pattern.partition("|")[0])
    found = (getattr(agent, name) for name in names)
    return next((f for f in found if callable(f) and not isinstance(f, torch.nn.Module)), None)


def storing(agent: object) -> Callable[..., Any] | None:
    """`step`, or else any method of the agent or of a part that takes a transition."""
    if (step := method(agent, "step")) and _slots(step):
        return step
    if step and len(parameters(step)) > len(TRANSITION):
        return None  # it does the learning, so storing past it would show nothing
    for holder in (agent, *filter(is_own_object, getattr(agent, "__dict__", {}).values())):
        for name in dir(holder):
            found = getattr(holder, name, None) if name[0] != "_" else None
            if not inspect.ismethod(found) or re.search("learn|train|loss|prior|error", name):
                continue
            if {meaning(p, TRANSITION) for p in parameters(found)} >= TRANSITION.keys() and _slots(
                found
            ):
                return found
    return None


class Driver:
    """Does for an agent what the reader's loop would."""

    def __init__(self, agent: Any, task: Task, manner: Manner) -> None:
        self.agent, self.task, self.manner = agent, task, manner
        self.is_learner = isinstance(agent, Learner)
        self.clock, self.stored = {"t": 0, "episode": 0, "arm": 0, "arms": task.arms}, 0
        if not (act := method(agent, ACTS)):
            raise UserError(f"{type(agent).__name__} has no method act. {WRAPPER}")
        self.acting, self.storing = act, agent.step if self.is_learner else storing(agent)
        self.exploring = _exploring(act)
        self._act_clock = _clock(parameters(act)[1:], self.exploring)
        known = self.exploring | self._act_clock
        if missing := [p.name for p in parameters(act)[1:] if is_needed(p) and p.name not in known]:
            raise UserError(f"act needs {', '.join(missing)}, which only your loop has. {WRAPPER}")
        self._slots = _slots(self.storing) if self.storing else {}
        self._learn = self.learning(manner.learns) if manner.learns else None

    @property
    def has_switch(self) -> bool:
        """Whether `act` can be told to leave the noise out."""
        return any(isinstance(on, bool) for on, _ in self.exploring.values())

    @property
    def has_scale(self) -> bool:
        """Whether we chose how strongly it explores."""
        return any(on is SCALE for on, _ in self.exploring.values())

    @property
    def knows_all(self) -> bool:
        """Whether nothing is left that the reader's loop may pass to `act` or `reset`."""
        reset, known = method(self.agent, RESETS), len(self.exploring) + len(self._act_clock)
        return len(parameters(self.acting)) == 1 + known and not (reset and parameters(reset))

    def reset(self) -> None:
        self.clock |= {"t": 0, "episode": self.clock["episode"] + 1}
        if self.is_learner:
            self.agent.begin_episode(self.clock["episode"], Pace())
        elif (reset := method(self.agent, RESETS)) and not any(map(is_needed, parameters(reset))):
            reset()

    def act(self, states: np.ndarray, noise: bool = True) -> np.ndarray:
        options = {name: on if noise else off for name, (on, off) in self.exploring.items()}
        actions = []
        for arm, rows in enumerate(_pieces(self.manner.acts, len(states))):
            self.clock["arm"] = arm
            clock = {name: self.clock[key] for name, key in self._act_clock.items()}
            given = self._given(states[rows], self.manner.acts_on_tensors)
            answer = self.acting(given, **options, **clock)
            answer = answer[0] if isinstance(answer, tuple) else answer
            is_tensor = isinstance(answer, torch.Tensor)
            actions.append(np.array(answer.detach().cpu().numpy() if is_tensor else answer, float))
        shape = len(states), self.task.action_size
        if sum(each.size for each in actions) != np.prod(shape):
            raise WrongShape(f"act returned {answer!r:.60} for states of shape {given.shape}")
        return np.reshape(actions, shape)

    def calls(self, step: Step) -> Iterator[Callable[[], object]]:
        """What hands one step of all arms over. As in the course, a time limit is `done`."""
        if self.is_learner:
            yield lambda: self.agent.step(step)
            return
        assert self.storing
        assert self.manner.steps
        # The row across a reset begins at a last state, which is worth nothing more.
        values = step._asdict() | {"dones": step.ended | ~step.usable}
        tensors = self.manner.steps_on_tensors
        for arm, rows in enumerate(_pieces(self.manner.steps, len(step.states))):
            self.clock["arm"] = arm
            given = {
                key: self._given(values[key][rows], tensors) for key in TRANSITION
            } | self.clock
            yield partial(self.storing, **{name: given[key] for name, key in self._slots.items()})
        self.stored += len(step.states)
        if self._learn and self.stored >= READY:
            yield self._learn
        self.clock["t"] += 1

    def _given(self, values: np.ndarray, as_tensor: bool) -> Any:
        """A copy, in the course's double precision."""
        if as_tensor:
            return torch.tensor(values, dtype=torch.float32)
        if not values.ndim:
            return values.item()
        return values.astype(
            bool if values.dtype == bool else np.float32 if self.is_learner else float
        )

    def learning(self, name: str) -> Callable[[], object] | None:
        """A call of that method, with a batch and the agent's own discount if it needs them."""
        learn, found = getattr(self.agent, name), parts(self.agent)
        sample = next(filter(None, (method(p, "sample") for p in _memories(found))), None)
        gammas = [v for k, v in numbers(found).items() if re.search(GAMMA, k)]
        gammas += [v for k, v in learn.__globals__.items() if k == "GAMMA"]
        sources: dict[str, Callable[[], object]] = {}
        for p in filter(is_needed, parameters(learn)):
            if key := meaning(p, CLOCK):
                sources[p.name] = lambda key=key: self.clock[key]  # type: ignore[misc]
            elif re.search(GAMMA, p.name) and gammas:
                sources[p.name] = lambda: gammas[0]
            elif re.fullmatch(r"experiences?|batch|samples?", p.name) and sample:
                sources[p.name] = sample
            else:
                return None
        return lambda: learn(**{name: source() for name, source in sources.items()})


GAMMA = r"(?i)(gamma|discount(_factor|_rate)?)\W*$"


class WrongShape(UserError):
    """`act` gave something other than an action for each arm."""


def _memories(found: Mapping[str, Any]) -> list[Any]:
    return [part for part in found.values() if is_own_object(part) and hasattr(part, "__len__")]


def _pieces(form: str, arms: int) -> list[Any]:
    if form == "all":
        return [slice(None)]
    return [arm if form == "row" else slice(arm, arm + 1) for arm in range(arms)]


def _exploring(act: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """For each parameter of `act` that bears on noise, its value with noise and without."""
    found: dict[str, tuple[Any, Any]] = {}
    for p in parameters(act)[1:]:
        key = meaning(p, EXPLORING)
        is_flag = isinstance(p.default, bool) or (is_needed(p) and key != "scale")
        if key and is_flag:
            found[p.name] = key != "quiet", key == "quiet"
        elif key in ("noisy", "scale") and (is_needed(p) or p.default == 0):
            found[p.name] = SCALE, 0.0
    return found


def _clock(others: list[Parameter], known: Mapping[str, Any]) -> dict[str, str]:
    """Of some parameters, those that take the time, or the arm."""
    return {p.name: key for p in others if p.name not in known and (key := meaning(p, CLOCK))}


def _slots(step: Callable[..., Any]) -> dict[str, str]:
    """For each parameter of `step`, what it takes. Empty if one needs what only its loop has."""
    listed = parameters(step)
    named = {key: p.name for p in listed[::-1] if (key := meaning(p, TRANSITION))}
    if len(named) < len(TRANSITION):
        usual = "states", "actions", "rewards", "next_states", "dones"
        named = dict(zip(usual, (p.name for p in listed if not meaning(p, CLOCK)), strict=False))
    slots = {name: key for key, name in named.items()}
    slots |= _clock(listed, slots)
    is_whole = len(named) == len(TRANSITION) and all(
        p.name in slots for p in filter(is_needed, listed)
    )
    return slots if is_whole else {}


@contextmanager
def on_backward(watch: Callable[[torch.Tensor, Callable[[], None]], None]) -> Iterator[None]:
    """Hand each loss to `watch`, with the backward pass for it to run."""
    backward = torch.autograd.backward

    def watched(losses: Any, *args: Any, **kwargs: Any) -> None:
        loss = losses if isinstance(losses, torch.Tensor) else losses[0]
        watch(loss, lambda: backward(losses, *args, **kwargs))

    torch.autograd.backward = watched  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.autograd.backward = backward
