"""Exploration, seen from outside: what `act` returns while the actor is made to answer zero."""

from typing import NamedTuple

import numpy as np
import torch

from ..parts import is_own_object
from ..places import Place, best, defined_at
from .acting import asked
from .case import MEND, Case
from .feed import correlation
from .lines import drawn_at
from .networks import is_stochastic, lent
from .results import Doubt, Fault, Unreached
from .rig import Rig
from .trial import attempt, knows_arms

STEPS = 800
NOTHING = 1e-6
SAME = (
    "get the same noise. Each needs its own, of shape (arms, action_size), or all explore as one."
)


class Noise(NamedTuple):
    rig: Rig
    values: np.ndarray  # by step, arm and torque


def series(rig: Rig, steps: int) -> np.ndarray:
    states, zeros = rig.feed.states, np.zeros((rig.task.arms, rig.task.action_size))
    actions, calls = rig.acted(states, zeros)
    base = 0 if calls or not rig.driver.has_switch else rig.act(states, noise=False)
    spent, found = rig.subject.timer(0.05), [actions]
    while len(found) < steps and not (spent() and len(found) > 200):
        found.append(rig.acted(states, zeros)[0])
    return np.array(found) - base


def _gather(case: Case) -> Noise:
    """From a fresh copy, unless it explores as usual only after a warm-up."""
    if not case.trial.acts:
        raise Unreached(MEND)
    rig = case.new_rig()
    if rig.driver.has_switch and not case.record.online("actor"):
        return Noise(rig, series(rig, STEPS))
    if rig.acted(rig.feed.states)[1] and abs(values := series(rig, STEPS)).max() > NOTHING:
        return Noise(rig, values)
    asked(case)
    return Noise(case.rig, series(case.rig, STEPS))


def added(case: Case) -> Noise:
    found = case.once(_gather)
    if is_stochastic(case) or abs(found.values).max() <= NOTHING:
        raise Unreached("No noise is added to the actor's output.")
    return found


def noise(case: Case) -> str:
    rig, values = case.once(_gather)
    if is_stochastic(case) or abs(values).max() <= NOTHING:
        return _other_exploration(case)
    late, size = values[len(values) // 2 :], np.sqrt(np.mean(values**2))
    pinned = np.mean(~(abs(late) < 1))
    is_stuck = pinned > 0.9 or (pinned > 0.7 and correlation(late[50:], late[:-50]) > 0.5)
    if is_stuck and not (late > 0).all():  # all on one side is the mean's doing
        raise Fault(
            f"After a few hundred steps, the noise holds {pinned:.0%} of the actions at their "
            "limits. It needs to stay near 0, as OU noise does by its pull θ (μ − x). This much "
            "drowns the actor's choice.",
            drawn_at(rig),
        )
    if not pinned and late.std(0).max() < 0.01 * abs(late).max() > 1e-5:
        raise Fault(
            "The noise settles on one value, and stays there: is its generator seeded at each "
            "draw, or is nothing drawn? It needs a fresh draw at every step, or it tries nothing.",
            drawn_at(rig),
        )
    _lasts(case)
    if size < 0.01 or pinned > 0.6:
        raise (Fault if size < 1e-3 else Doubt)(
            f"The noise's spread is {size:.2g}, on torques from −1 to 1. From 0.1 to 0.5 is usual: "
            "less tries nothing new, and more drowns the actor's choice.",
            drawn_at(rig),
        )
    return f"act adds noise, whose root mean square is {size:.2f}."


def _other_exploration(case: Case) -> str:
    rig, call, actor = case.rig, asked(case)[-1], case.nets("actor")[0]
    with lent(actor, call.training):
        plain = actor(call.states)[0].detach().flatten()
    is_shaken = not torch.allclose(plain, call.outputs[0].flatten(), atol=NOTHING)
    if is_shaken or not np.allclose(rig.act(rig.feed.states), rig.act(rig.feed.states)):
        return "It explores, though not by adding noise to the actor's output."
    is_whole = rig.driver.has_switch or (case.trial.manner.steps and not case.trial.manner.learns)
    raise (Fault if is_whole and rig.driver.knows_all else Doubt)(
        "act returns the actor's choice with no noise added. DDPG's actor has no randomness of its "
        "own. Unless your loop adds noise, the critic never learns what other actions are worth.",
        defined_at(rig.driver.acting),
    )


def _lasts(case: Case) -> None:
    if case.crash or not case.record.events or case.warm_up > 300 * case.rig.task.arms:
        return
    rig = case.new_rig(endless=True)
    before = abs(series(rig, 20)).mean()
    rig.run_passes(50, share=0.03)
    if rig.feed.steps < 1000 and abs(series(rig, 50)[-10:]).mean() < 0.01 * before:
        raise Fault(
            f"After {rig.feed.steps + 70} steps, under 1% of the noise is left. It needs to last "
            "for many episodes of 1,001 steps, or the agent stops exploring before it learns.",
            defined_at(rig.driver.acting),
        )


def noise_mean(case: Case) -> str:
    rig, values = added(case)
    if min(values.max(), -values.min()) == 0 and np.mean(values == 0) > 0.2:
        raise Unreached("The actions are cut off at 0, which hides the noise's mean.")
    means = values.mean((1, 2))
    is_large = abs(means.mean()) > 0.3 * np.sqrt(np.mean(values**2))
    if is_large and (not np.ptp(means[:-1]) or _is_drifting(means)):
        raise Fault(
            f"The noise averages {means.mean():+.2f}, as when it is driven by draws from [0, 1). "
            "It needs draws whose mean is 0, such as standard_normal's. As it is, every torque is "
            "pushed one way, and the other way is hardly tried.",
            drawn_at(rig),
        )
    return f"It averages {means.mean():+.2f}, which chance can explain."


def _is_drifting(means: np.ndarray) -> bool:
    """A slow noise strays for long by chance. What it adds at each step to its last does not."""
    (_, drift), errors = np.polyfit(means[:-1], means[1:], 1, cov=True)
    return bool(abs(drift) > 5 * np.sqrt(errors[1, 1]))


def noise_per_arm(case: Case) -> str:
    rig, values = added(case)
    if (abs(values) >= 1).mean() > 0.99:
        raise Unreached("The noise holds the actions at their limits.")
    if np.ptp(values, axis=2).max() < NOTHING:
        raise Fault(f"All the torques of an action {SAME}", drawn_at(rig))
    if rig.task.arms > 1 and _is_shared(values):
        is_sure = rig.driver.manner.steps == "all" or knows_arms(rig)
        raise (Fault if is_sure else Doubt)(f"All {rig.task.arms} arms {SAME}", _made_at(case, rig))
    if rig.task.arms < case.arms:
        task, manner = rig.task._replace(arms=case.arms), rig.driver.manner._replace(acts="all")
        many = Rig(case.subject, task, manner)
        if not attempt(lambda: series(many, 1)) and _is_shared(series(many, 5)):
            raise Doubt(
                f"This is an agent for one arm. If your loop gives act {case.arms} at once, they "
                f"all {SAME}",
                _made_at(case, rig),
            )
    return "Each arm and each torque has its own."


def _is_shared(values: np.ndarray) -> bool:
    return bool(np.ptp(values, axis=1).max() < NOTHING)


def _made_at(case: Case, rig: Rig) -> Place | None:
    """Where a noise of one row was made, or else where it is drawn."""
    places = []
    for part in case.rig.spy.parts.values():
        held = vars(part).values() if is_own_object(part) and part is not case.rig.agent else ()
        shapes = {each.shape for each in held if isinstance(each, np.ndarray | torch.Tensor)}
        places += [case.rig.born(part)] * (shapes == {(rig.task.action_size,)})
    return best([*places, drawn_at(rig)])
