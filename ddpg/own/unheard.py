"""Code that a reader wrote, and that this learner will never run."""

import inspect
from difflib import get_close_matches
from types import CodeType

from ..agent import Agent
from ..learner import Learner
from ..support.sources import IMPORTED, class_members
from ..variants.ppo import PPO
from ..variants.table import NAMES, own_classes
from .edits import file_of

EVERY_LEARNERS = {"ddpg.networks", "ddpg.learner", "ddpg.inputs"}


def heard(kind: type[Learner], edits: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """The edits that bear on this learner, and a note on any code that does not."""
    name = NAMES.get(kind, kind.__name__)
    idle = [edit for edit in edits if _passed_over(kind, edit)]
    notes = [f"{name} never runs what you changed in {', '.join(idle)}."] if idle else []
    if "ddpg/agent.py" in edits and "ddpg/agent.py" not in idle and issubclass(kind, Agent):
        methods = [key for key, value in class_members(Agent).items() if callable(value)]
        if hidden := [method for method in methods if _hidden(kind, Agent, method)]:
            notes.append(
                f"{name} has its own {', '.join(hidden)}, so an edit of those in ddpg/agent.py "
                "never runs."
            )
    return {edit: mark for edit, mark in edits.items() if edit not in idle}, notes + _misspelt(kind)


def _passed_over(kind: type[Learner], edit: str) -> bool:
    owner, _, member = edit.rpartition(".")
    stocks: list[type] = [*NAMES, Learner]
    for stock in stocks:
        if stock.__name__ == owner:
            return not issubclass(kind, stock) or _hidden(kind, stock, member)
    if kind not in NAMES:  # a reader's class may import anything
        return False
    used = EVERY_LEARNERS | {each.__module__ for each in kind.__mro__}
    if kind is not PPO:
        used |= IMPORTED.keys() - {each.__module__ for each in NAMES}
    return any(
        edit == file_of(module) or edit in imported.members
        for module, imported in IMPORTED.items()
        if module not in used
    )


def _hidden(kind: type, owner: type, method: str) -> bool:
    """Whether a class before `owner` has that method too, and does not pass the call on."""
    earlier = kind.__mro__[: kind.__mro__.index(owner)]
    return any(method not in _names(vars(each)[method]) for each in earlier if method in vars(each))


def _misspelt(kind: type[Learner]) -> list[str]:
    theirs = {k: v for each in own_classes(kind) for k, v in class_members(each).items()}
    stock = next(each for each in kind.__mro__ if each not in own_classes(kind))
    called = {name for value in theirs.values() for name in _names(value)}
    return [
        f"Training never calls {kind.__name__}.{name}. Is it meant to be {meant}?"
        for name, value in theirs.items()
        if inspect.isfunction(value) and name not in called and not hasattr(stock, name)
        for meant in get_close_matches(name, set(dir(stock)) - theirs.keys(), 1, cutoff=0.8)
    ]


def _names(function: object) -> set[str]:
    """The attributes and globals that a function mentions."""
    function = getattr(function, "fget", function)
    code = inspect.unwrap(function).__code__ if inspect.isfunction(function) else function
    if not isinstance(code, CodeType):
        return set()
    return set(code.co_names).union(*map(_names, code.co_consts))
