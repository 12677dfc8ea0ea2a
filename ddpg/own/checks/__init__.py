"""`ddpg.check`: which line of a reader's own DDPG is wrong.

The agent is built in another process, and fed made-up steps through its own `act` and `step`.
`spy.py` records what its networks and optimizers then do, `case.py` holds that evidence, and each
group of checks, listed in `examine.py`, judges a part of it.
"""

from collections.abc import Iterable
from typing import Any

from ...errors import UserError
from ..places import Place
from .process import SECONDS, ask
from .results import NAMES, NOT_CHECKED, Check, Report

__all__ = ["Check", "Report", "check"]


def check(
    agent: Any, *, arms: int = 20, only: Iterable[str] = NAMES, seconds: float = SECONDS
) -> Report:
    """Check a DDPG agent: a class, a function that builds one, or "FILE.py:Name".

    `only` names the checks to make. Whatever is not done after `seconds` is "not checked".
    """
    names = [only] if isinstance(only, str) else list(only)
    if unknown := [name for name in names if name not in NAMES]:
        raise UserError(f"There is no check {unknown[0]!r}. Choose from: {', '.join(NAMES)}")
    if not (isinstance(arms, int) and 1 <= arms <= 200):
        raise UserError(f"arms must be a whole number from 1 to 200, not {arms!r}")
    if not 1 <= seconds <= 3600:
        raise UserError(f"seconds must be from 1 to 3,600, not {seconds!r}")
    found = {}
    for name, result, text, place in ask(agent, seconds, arms=arms, only=names):
        found[name] = Check(name, result, text, place and Place(*place))
    stopped = f"The agent was stopped at the limit of {seconds:g} seconds, before this was reached."
    if "running" in found and found["running"].result != "pass":
        names.append("running")
    checks = [found.get(name, Check(name, NOT_CHECKED, stopped)) for name in NAMES if name in names]
    return Report(getattr(agent, "__name__", str(agent)), tuple(checks))
