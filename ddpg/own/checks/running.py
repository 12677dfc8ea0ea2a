"""Whether the agent gets through acting, storing and learning at all."""

import re

from ..calling import LEARNS, WRAPPER, WrongShape, takes
from ..parts import methods, numbers
from ..places import defined_at, raised_at
from .case import Case
from .results import Doubt, Fault, Unreached
from .subject import described
from .trial import attempt

FORMS = {"all": "all arms at once", "row": "one arm at a time", "block": "one arm at a time"}
WARM_UP = 120_000  # transitions: more than an agent waits for without a number named for it
WAITS = "(?i)warm|start|begin|min_|random_(step|ep|act)|explor|after|initial|delay"


def is_gone(error: BaseException) -> bool:
    """Whether it names something that a library no longer has, whatever it was given."""
    return isinstance(error, AttributeError) and str(error).startswith(("module ", "`np."))


def crash(error: BaseException) -> Fault:
    needs = "It needs the name that today's release has." if is_gone(error) else "It needs mending."
    return Fault(f"It raised {described(error)} {needs} Training stops there.", raised_at(error))


def _is_its_own(case: Case, error: BaseException) -> bool:
    """Whether an error is the agent's doing, and cannot come from how it was called."""
    trial, rig = case.trial, case.rig
    if rig.driver.is_learner or isinstance(error, NameError) or is_gone(error):
        return True
    if not trial.acts:
        return "state_size" in takes(rig.maker) and isinstance(error, RuntimeError | ValueError)
    return trial.made > 2 and not trial.manner.learns


def running(case: Case) -> str:
    trial, record = case.trial, case.record
    if isinstance(error := trial.error, WrongShape):
        place = defined_at(case.rig.driver.acting)
        raise Fault(f"{error}. It needs to return an action for each, to be played.", place)
    if error and _is_its_own(case, error):
        raise crash(error)
    if error:
        raise Doubt(
            f"Given the Reacher's steps as NumPy arrays, it raised {described(error)} If your "
            f"loop calls it in another way: {WRAPPER}",
            raised_at(error),
        )
    if case.crash:
        plain = case.new_rig()
        if error := attempt(lambda: plain.run(lambda: plain.feed.steps > case.rig.feed.steps)):
            raise crash(error)
        raise Unreached(f"While it was being watched, it raised {described(case.crash)}")
    if not trial.manner.steps:
        case.learning()
    if trial.waited:
        _never(case)
    if not record.events:
        raise Unreached("It made too few updates in the time.")
    return f"act takes {FORMS[trial.manner.acts]}, and step {FORMS[trial.manner.steps or 'all']}."


def _never(case: Case) -> None:
    rig, learns = case.trial.waited, case.trial.manner.learns
    assert rig
    assert rig.driver.storing
    step, place = rig.driver.storing, defined_at(rig.driver.storing)
    names = step.__code__.co_names
    meant = any(re.fullmatch(LEARNS, name) and name in methods(rig.agent) for name in names)
    meant = meant or "sample" in names or rig.driver.is_learner
    waits = any(
        re.search(WAITS, k) and v > rig.feed.steps / 2 for k, v in numbers(rig.spy.parts).items()
    )
    seen = f"In {rig.feed.steps:,} steps, {step.__name__} made no update."
    if meant and (rig.is_fed_up or rig.driver.stored > WARM_UP) and not waits:
        raise Fault(
            f"{seen} It needs to store each transition, and to learn once a batch is stored. Look "
            "at what it stores, how much the buffer keeps, and the condition for learning.",
            place,
        )
    if meant:
        raise Doubt(
            f"{seen} Look at its condition for learning. If it only warms up for longer, shorten "
            "that for the check.",
            place,
        )
    if not learns:
        raise Doubt(
            f"{seen} If it only warms up for longer, shorten that for the check. Or else: "
            f"{WRAPPER}",
            place,
        )
    if step.__name__ == "step":
        raise Doubt(
            f"{seen} So the checks called {learns} after each step, as your loop must.", place
        )
