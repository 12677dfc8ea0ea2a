"""Finding the manner in which an agent wants to be called, by trying each on a copy of its own."""

import re
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

from ...envs.task import Task
from ..calling import LEARNS, READY, Manner, parameters, takes
from ..parts import methods
from .rig import Rig, Skip
from .subject import Subject, Unbuilt


class Trial(NamedTuple):
    task: Task
    manner: Manner
    acts: bool = True
    error: BaseException | None = None  # of the manner that came furthest, if none worked
    made: int = 0  # calls of `step` before that
    batch: tuple[int, ...] = ()  # the shape of the first batch, if it learned
    waited: Rig | None = None  # if `step` itself never learned

    @property
    def never_learns(self) -> bool:
        return bool(self.waited and not self.manner.learns)


def for_checks(subject: Subject, task: Task) -> Trial:
    """An agent that knows nothing of arms, and takes one at a time, is an agent for one."""
    found = trial(subject, task)
    rig = Rig(subject, task, found.manner)
    takes_all = found.manner.acts == found.manner.steps == "all"
    if task.arms == 1 or (takes_all and not found.error) or knows_arms(rig):
        return found
    alone = trial(subject, task._replace(arms=1))
    return found if alone.error and (takes_all or not found.error or not alone.acts) else alone


def knows_arms(rig: Rig) -> bool:
    return rig.driver.is_learner or "arms" in takes(type(rig.agent).__init__)


def trial(subject: Subject, task: Task) -> Trial:
    acting = _acting(subject, task)
    rig = Rig(subject, task, acting.manner)
    if acting.error or not rig.driver.storing:
        return acting
    if rig.driver.is_learner:
        return _stepping(subject, task, acting.manner._replace(steps="all"))
    failures = []
    for tensors in False, True:
        manner = acting.manner._replace(steps_on_tensors=tensors)
        row = _stepping(subject, task, manner._replace(steps="row"))
        if not row.error and (task.arms == 1 or not row.batch):
            return row
        every = _stepping(subject, task, manner._replace(steps="all"))
        # A memory may take a step of all arms for one transition, and nothing raise.
        plural = any(p.name in ("states", "rewards") for p in parameters(rig.driver.storing))
        if not every.error and (row.error or every.batch == row.batch or plural):
            return every
        if not row.error:
            return row
        failures += [row, every]
    return max(failures, key=lambda failure: min(failure.made, 1))


def _acting(subject: Subject, task: Task) -> Trial:
    failures = []
    for tensors, form in product((False, True), ("all", "row", "block")):
        rig = Rig(subject, task, Manner(form, tensors))
        if not (error := attempt(partial(rig.act, rig.feed.states))):
            return Trial(task, rig.driver.manner)
        failures.append(Trial(task, rig.driver.manner, acts=False, error=error))
    return failures[0]


def _stepping(subject: Subject, task: Task, manner: Manner) -> Trial:
    rig = Rig(subject, task, manner)
    assert rig.driver.storing
    is_step = rig.driver.storing.__name__ in ("step", "<lambda>")
    found = _learning(rig, patient=is_step)
    if found.error or found.batch or rig.driver.is_learner:
        return found._replace(waited=None if found.error or found.batch else rig)
    names = [name for name in methods(rig.agent) if re.fullmatch(LEARNS, name)]
    failure = None
    for name in sorted(names, key=lambda name: len(parameters(getattr(rig.agent, name)))):
        if rig.driver.learning(name):
            other = _learning(Rig(subject, task, manner._replace(learns=name)), patient=False)
            if other.batch and not other.error:
                return other._replace(waited=rig)
            failure = failure or (other.error and other)
    return failure or found._replace(waited=rig)


def _learning(rig: Rig, patient: bool) -> Trial:
    """Feed it until it has made a few updates."""
    spy, batches = rig.spy, []

    def note(moment: str) -> None:
        if moment == "backward" and spy.passes >= 6:
            raise Skip
        batches.append(next((call.outputs[0].shape for call in spy.calls or ()), (0,)))

    def is_enough() -> bool:
        spy.calls = None if batches else []
        return (
            spy.passes >= 6 or spy.descents >= 6 or (rig.driver.stored > 2 * READY and not patient)
        )

    spy.listeners.append(note)
    error = attempt(lambda: rig.run(is_enough))
    batch = tuple(batches[0]) if batches else ()
    return Trial(rig.task, rig.driver.manner, error=error, made=rig.made, batch=batch)


def attempt(work: Callable[[], object]) -> BaseException | None:
    """What it raises, if anything."""
    try:
        work()
    except Unbuilt:
        raise
    except (Exception, SystemExit) as error:
        return error
    return None
