"""Building a reader's agent from the task's sizes, which its constructor takes by their names."""

import inspect
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

import torch

from ..envs.task import Task
from ..errors import UserError
from .signatures import BUILT_WITH, is_needed, meaning, parameters

BUILDER = """Check your whole notebook or script, or name a function of yours that builds it:

    def build(state_size, action_size, num_agents, seed):
        return {name}(...)"""


def takes(maker: Callable[..., Any]) -> dict[str, str]:
    """What the task supplies to a constructor or a function, and by which parameter."""
    names = [*_passed_on(maker), *(p.name for p in parameters(maker))]
    return {key: name for name in names[::-1] if (key := meaning(name, BUILT_WITH))}


def _passed_on(maker: Callable[..., Any]) -> list[str]:
    """For a subclass that hands `*args` or `**keys` up, the first parameters of its parent."""
    own = inspect.signature(maker).parameters.values()
    if not isinstance(maker, type) or any(p.kind is p.POSITIONAL_OR_KEYWORD for p in own):
        return []
    for parent in maker.__mro__[1:-1] if own else ():
        listed = [p.name for p in parameters(parent) if p.kind is p.POSITIONAL_OR_KEYWORD]
        if names := list(takewhile(lambda name: meaning(name, BUILT_WITH), listed)):
            return names
    return []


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
    kinds = [p.kind for p in inspect.signature(maker).parameters.values()]
    first = _passed_on(maker) if inspect.Parameter.VAR_POSITIONAL in kinds else []
    return maker(*[given.pop(name) for name in first], **given)
