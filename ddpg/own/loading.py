"""A reader's own learner: a class, or `FILE.py:Class`. It runs only when the user names it."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from unity_reacher.paths import quoted

from ..errors import UserError, as_typed, in_notebook
from ..learner import Learner
from ..support.sources import class_members, digest, member_digest
from ..variants.table import own_classes
from .adapter import Adapter, adapted
from .calling import ACTS
from .importing import FILES, load, read_source, source_of

Named = Callable[..., Any] | str | Path | None
NAMED: dict[str, type[Learner]] = {}  # by digest: all that the user has named in this process


def resolve(learner: Named) -> type[Learner] | None:
    """The class that the user means. An agent that is not built on ours gets an adapter."""
    if learner is None:
        return None
    kind: Any = load(read_source(learner)) if isinstance(learner, str | Path) else learner
    if not (isinstance(kind, type) and issubclass(kind, Learner)):
        can_act = isinstance(kind, type) and any(re.fullmatch(ACTS, name) for name in dir(kind))
        if not (can_act or inspect.isfunction(kind)):
            what = f"The class {kind.__name__}" if isinstance(kind, type) else f"{kind!r:.60}"
            raise UserError(
                f"{what} is no learner: give a subclass of ddpg.agent.Agent, an agent's class with "
                "act and step, or a function that builds such an agent"
            )
        kind = adapted(kind)
    if inspect.isabstract(kind):
        missing = ", ".join(sorted(kind.__abstractmethods__))
        raise UserError(f"The learner {kind.__name__} lacks these methods: {missing}")
    NAMED[digest_of(kind)] = kind
    return kind


def is_own(kind: type) -> bool:
    """Whether a class comes from a cell, a script, or a learner's files."""
    home = sys.modules.get(kind.__module__)
    homes = {"__main__", *(c.__module__ for each in NAMED.values() for c in own_classes(each))}
    return kind.__module__ in homes or getattr(home, "__file__", None) in FILES


def digest_of(kind: type) -> str:
    if source := source_of(kind):
        return source.digest
    members = [item for each in own_classes(kind) for item in class_members(each).items()]
    if issubclass(kind, Adapter):
        maker = kind.maker
        members = [*class_members(maker).items()] if isinstance(maker, type) else [("", maker)]
    return digest((kind.__name__, [(name, member_digest(value)) for name, value in members]))


def as_named(learner: Named) -> str:
    """As the user gave it: a class's name, "FILE.py:Class", or nothing."""
    return learner.__name__ if callable(learner) else str(learner or "")


def how_to_name(recorded: dict[str, Any]) -> str:
    """What to type, for the learner in a run's record."""
    if in_notebook() and not recorded["file"]:
        return f"learner={recorded['name']}"
    return as_typed("learner", f"{recorded['file'] or 'FILE.py'}:{recorded['name']}")


def how_to_check(named: str) -> str:
    """What to type, for a learner as `as_named` gives it."""
    if named.isidentifier():
        return f"ddpg.check({named})"
    return f"ddpg.check({named!r})" if in_notebook() else f"ddpg check {quoted(named)}"


def arose_in_own_code(error: BaseException) -> bool:
    return any(frame.filename in FILES for frame in traceback.extract_tb(error.__traceback__))
