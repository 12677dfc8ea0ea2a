"""One copy of the agent, with a feed of steps and a spy on it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from inspect import getargvalues
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch

from ...envs.episodes import Step
from ...envs.task import Task
from ..calling import Driver, Manner
from ..places import Place, here
from .feed import Feed
from .spy import Call, Spy
from .subject import Subject
from .tape import Tape

MAX_ROWS, MAX_STEPS = 240_000, 60_000  # fed while waiting for a warm-up to end
WAIT = 0.15  # of the time, likewise
ACTED = 2000  # steps, after which waiting goes on without the cost of acting


class Skip(BaseException):
    """Cuts one call of `step` short."""


@contextmanager
def profiled(note: Callable[[FrameType, str, Any], None] | None) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(before)


class Birth(NamedTuple):
    """A call of a constructor."""

    made: Any
    args: list[Any]
    kwargs: dict[str, Any]
    place: Place | None


class Rig:
    def __init__(self, subject: Subject, task: Task, manner: Manner, traced: bool = False) -> None:
        """With `traced`, `making` and `births` tell how the agent and its parts were made."""
        self.subject, self.task, self.maker = subject, task, subject.load()
        self.making = Tape()
        self.births: dict[int, Birth] = {}
        with (
            self.making if traced else nullcontext(),
            profiled(self._note_birth if traced else None),
        ):
            self.agent = subject.build(self.maker, task)
        self.driver, self.feed = Driver(self.agent, task, manner), Feed(task)
        self.spy = Spy(self.agent, task)
        self.spy.listeners.append(lambda _: setattr(subject, "learned", True))
        self.next_step: Callable[[], Step] = self.feed.step
        self.made = 0  # calls of `step`
        self._calls = self._each_call()

    def _note_birth(self, frame: FrameType, event: str, _: object) -> None:
        code = frame.f_code
        if event == "call" and code.co_name == "__init__" and code.co_argcount:
            names, more, named, values = getargvalues(frame)
            made, *args = [values[name] for name in names[: code.co_argcount]]
            args += values.get(more or "", ())
            kwargs = {name: values[name] for name in names[code.co_argcount :]}
            if id(made) not in self.births:
                kwargs |= values.get(named or "", {})
                self.births[id(made)] = Birth(made, args, kwargs, here(frame.f_back))

    def born(self, part: object) -> Place | None:
        return self.births[id(part)].place if id(part) in self.births else None

    def reset(self) -> None:
        self.subject.begin("one call of reset")
        self.driver.reset()

    def act(self, states: np.ndarray, noise: bool = True) -> np.ndarray:
        if not self.driver.clock["episode"]:
            self.reset()
        self.subject.begin("one call of act")
        return self.driver.act(states, noise)

    def acted(
        self, states: np.ndarray, forced: np.ndarray | None = None, noise: bool = True
    ) -> tuple[np.ndarray, list[Call]]:
        """The actions, and the calls of actors on the way. Each of them answers `forced`."""
        spy = self.spy
        calls, spy.calls = spy.calls, []
        spy.forced = None if forced is None else torch.as_tensor(forced)
        try:
            return self.act(states, noise), [call for call in spy.calls if call.kind == "actor"]
        finally:
            spy.calls, spy.forced = calls, None

    def _each_call(self) -> Iterator[Callable[[], object]]:
        while True:
            if self.feed.steps < ACTED or self.spy.passes:
                yield self._act_unseen
            yield from self.driver.calls(self.next_step())

    def _act_unseen(self) -> None:
        with self.spy.unseen():
            self.act(self.feed.states)

    def run(self, until: Callable[[], object], share: float = WAIT) -> bool:
        """Feed it until something holds, or for a share of the time. Returns whether it holds."""
        spent = self.subject.timer(share)
        with self.spy.watching():
            while not until():
                if spent() or self.is_fed_up:
                    return False
                call = next(self._calls)
                self.subject.begin("one call of step")
                with self.spy.tape or nullcontext(), suppress(Skip):
                    call()
                self.made += call != self._act_unseen
        return True

    def run_steps(self, count: int, share: float = WAIT) -> bool:
        goal = self.feed.steps + count
        return self.run(lambda: self.feed.steps >= goal, share)

    def run_passes(self, count: int, share: float = WAIT) -> bool:
        """For a copy that is thrown away: its last call is cut short, as one may take long."""
        goal = self.spy.passes + count

        def cut(moment: str) -> None:
            if moment == "backward" and self.spy.passes >= goal:
                raise Skip

        self.spy.listeners.append(cut)
        try:
            return self.run(lambda: self.spy.passes >= goal, share)
        finally:
            self.spy.listeners.remove(cut)

    @property
    def is_fed_up(self) -> bool:
        return self.feed.steps >= min(MAX_STEPS, MAX_ROWS // self.task.arms)

    @property
    def has_learned(self) -> bool:
        return bool(self.spy.passes or self.spy.descents)
