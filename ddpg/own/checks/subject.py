"""The reader's agent, made anew for each experiment."""

import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ...envs.task import Task
from ...errors import UserError
from ...learner import Learner
from ...settings.loading import load_settings
from ...variants.ppo import PPO
from ...variants.table import learners_defaults
from ..calling import BUILDER, build
from ..places import Place, raised_at
from .process import SECONDS


class Unbuilt(UserError):
    """An agent that cannot be had at all."""

    def __init__(self, text: str, place: Place | None, cure: str = "") -> None:
        super().__init__(text)
        self.place, self.cure = place, cure


def described(error: BaseException) -> str:
    line = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return f"{type(error).__name__}: {line}."


class Subject:
    """`fresh` runs its code again, since agents often share a memory through their class."""

    def __init__(
        self, fresh: Callable[[], Any], seconds: float = SECONDS, keys: Mapping[str, Any] = {}
    ) -> None:
        self.fresh, self.seconds, self.keys = fresh, seconds, keys
        self.begin("starting", is_running=False)

    def begin(self, doing: str, is_running: bool = True) -> None:
        """For the message, should this call never end."""
        self.doing, self.is_running = doing, is_running
        self.since, self.learned = time.monotonic(), False

    def timer(self, share: float) -> Callable[[], bool]:
        """Says whether that share of the time has been spent since."""
        end = time.process_time() + share * self.seconds
        return lambda: time.process_time() > end

    def load(self) -> Any:
        self.begin("importing its file", is_running=False)
        cure = (
            "Mend that line. Code that trains, or reads the command line, belongs under "
            '`if __name__ == "__main__":`.'
        )
        with _theirs("Its file cannot be imported", cure):
            maker = self.fresh()
        if not callable(maker) or not hasattr(maker, "__name__"):
            raise UserError(
                f"Name the agent's class, or a function that builds one, and not {maker!r:.60}"
            )
        return maker

    def build(self, maker: Any, task: Task) -> Any:
        self.begin(f"building {maker.__name__}", is_running=False)
        random.seed(0)  # so that a check repeats, also of an agent that seeds nothing
        np.random.seed(0)  # noqa: NPY002
        torch.manual_seed(0)
        cure = f"If it needs other arguments than the task's sizes: {BUILDER}"
        with _theirs(f"{maker.__name__} cannot be built", cure.format(name=maker.__name__)):
            if not (isinstance(maker, type) and issubclass(maker, Learner)):
                agent = build(maker, task, 0, "cpu", self.keys)
            elif issubclass(maker, PPO):
                raise UserError(f"{maker.__name__} is built on PPO, and the checks know only DDPG")
            else:
                agent = maker(load_settings(**learners_defaults(maker) | {"device": "cpu"}), task)
        if agent is None:
            raise UserError(f"{maker.__name__} returned nothing: it must return the agent")
        return agent


@contextmanager
def _theirs(what: str, cure: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except NotImplementedError as error:
        raise Unbuilt(f"{what}: a part of it is still blank.", raised_at(error)) from error
    except (Exception, SystemExit) as error:
        raise Unbuilt(f"{what}: {described(error)}", raised_at(error), cure) from error
