"""From what was watched to a report: the loop's checks, the agent's, and the advice."""

import traceback
from collections.abc import Callable, Collection

from ...errors import UserError
from ..checks import examine
from ..checks.results import FAULT, NOT_CHECKED, UNFINISHED, Check, Finding, Report
from . import loop
from .advice import advise
from .agent import Subject, find_agent, subject_of
from .loop.evidence import Evidence
from .measures import measured
from .watcher import Watcher

NAMES = *loop.CHECKS, *examine.CHECKS
Examiner = Callable[[Subject, list[str]], Collection[Check]]


def evidence_of(watcher: Watcher) -> Evidence:
    if watcher.error:
        raise UserError(f"{examine.OURS}\n{''.join(traceback.format_exception(watcher.error))}")
    if not watcher.ledger.rounds:
        raise UserError(
            "It learns, but steps no environment that can be watched: one from UnityEnvironment or "
            "gymnasium.make, in its own process. SubprocVecEnv and AsyncVectorEnv use others."
        )
    return Evidence(watcher, find_agent(watcher))


def wanted(only: Collection[str] | None) -> list[str]:
    if unknown := [name for name in only or () if name not in NAMES]:
        raise UserError(f"There is no check {unknown[0]!r}. Choose from: {', '.join(NAMES)}")
    return [name for name in NAMES if only is None or name in only]


def verdict(name: str, seen: Evidence, examiner: Examiner, names: list[str]) -> Report:
    """`examiner` makes the agent's checks, here or in another process."""
    of_agent = [each for each in names if each in examine.CHECKS]
    try:
        checks = [*examiner(subject_of(seen), of_agent)] if of_agent else []
    except Finding as finding:
        checks = [Check(each, NOT_CHECKED, finding.text, finding.place) for each in of_agent]
        name = f"The loop of {name}"
    except UserError as error:
        checks = [Check(each, UNFINISHED, str(error)) for each in of_agent]
    of_loop = [*loop.examine_loop(seen, [each.name for each in checks if each.result == FAULT])]
    if any(each.name == "exploration" and each.result == FAULT for each in of_loop):
        later = Check("noise", NOT_CHECKED, "Mend the fault in “exploration” first.")
        checks = [later if each.name == "noise" else each for each in checks]
    values = measured(seen)
    return Report(
        name,
        (*(each for each in of_loop if each.name in names), *checks),
        measured=values,
        advice=advise(values, seen.tap.is_reacher),
    )
