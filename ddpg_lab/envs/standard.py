"""Any Gymnasium task in one form. What the task does wrong is named as the task's."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatten, flatten_space
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from ..errors import UserError

UNBOUNDED = 1e30  # a bound of this size stands for none
RETURNS = {
    "reset": "reset(seed=None, options=None) returns (observation, info)",
    "step": "step(action) returns (observation, reward, terminated, truncated, info)",
}


def copies_of(gym_id: str, count: int) -> VectorEnv:
    """In an id such as `mytask:Mine-v0`, the module may lie in the working folder."""
    if ":" in gym_id and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return gymnasium.make_vec(gym_id, count, "sync", wrappers=[Standardised])
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(f"Cannot make the environment {gym_id!r}: {_cause(error)}") from error


class Standardised(gymnasium.Wrapper, RecordConstructorArgs):
    """Flat, finite observations and rewards. An action in [-1, 1] becomes one of the task's own."""

    def __init__(self, env: gymnasium.Env) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self.task = env.spec.id if env.spec else type(env.unwrapped).__name__
        self.own = own = self._checked_actions(env.action_space)
        low, high = own.low.astype(float), own.high.astype(float)
        self.middle, self.reach = (high + low) / 2, (high - low) / 2
        self.action_space = Box(-1, 1, own.shape, np.float32)
        if not env.observation_space.is_np_flattenable:
            raise UserError(
                f"The observations of {self.task} must be numbers of a fixed count, not "
                f"{env.observation_space}"
            )
        self.observation_space = flatten_space(env.observation_space)

    def _checked_actions(self, space: gymnasium.Space) -> Box:
        if not (isinstance(space, Box) and np.issubdtype(space.dtype, np.floating)):
            need = "continuous"
        elif len(space.shape) != 1:
            need = "a vector"
        elif np.abs(np.array([space.low, space.high], float)).max() >= UNBOUNDED:
            need = f"bounded, by less than {UNBOUNDED:g}"
        else:
            return space
        raise UserError(f"The actions of {self.task} must be {need}, and its space is {space}")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        with self._blamed("reset"):
            observation, info = self.env.reset(seed=seed, options=options)
            if not isinstance(info, dict):  # an observation of two numbers, alone, unpacks too
                raise TypeError(f"its info is {info!r:.40}, not a dictionary")
            return self._flat(observation), info

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if np.isnan(action).any():
            raise UserError(f"An action is NaN, so it was not played in {self.task}")
        own, scaled = self.own, self.middle + self.reach * np.asarray(action, float)
        action = scaled.clip(own.low, own.high).astype(own.dtype)
        with self._blamed("step"):
            observation, reward, terminated, truncated, info = self.env.step(action)
            paid = self._finite("a reward", reward, 1).item()
            return self._flat(observation), paid, bool(terminated), bool(truncated), info

    def _flat(self, observation: Any) -> np.ndarray:
        flat = flatten(self.env.observation_space, observation)
        (size,) = self.observation_space.shape or ()
        self._finite("an observation", flat, size)
        return np.asarray(flat)

    def _finite(self, what: str, value: Any, size: int) -> np.ndarray:
        numbers = np.asarray(value, float)
        if numbers.size != size:
            problem = f"of {numbers.size} numbers, not {size}"
        elif not (np.abs(numbers) <= np.finfo(np.float32).max).all():
            problem = f"that is not a finite float32: {numbers!s:.200}"
        else:
            return numbers
        raise UserError(f"The task {self.task} gave {what} {problem}")

    @contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except (UserError, MemoryError):
            raise
        except Exception as error:
            raise UserError(
                f"The task {self.task} failed in {method}: {_cause(error)} In Gymnasium, "
                f"{RETURNS[method]}."
            ) from error


def _cause(error: Exception) -> str:
    """An error of a task, with the last line that it passed in the task's own code."""
    not_its = Path(__file__).parents[1], Path(gymnasium.__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not any(map(Path(f.filename).is_relative_to, not_its))]
    own = [frame for frame in own if not frame.filename.startswith("<frozen")]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error).rstrip('.')}{place}."
