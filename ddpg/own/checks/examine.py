"""The checks, in the order in which they are made."""

from collections.abc import Callable, Collection, Iterator

from ...errors import UserError
from . import acting, noise, optimizers, outputs, sampling, targets
from .actor_loss import actor_loss
from .case import MEND, Case
from .critic_loss import critic_loss
from .first_weights import initial_weights
from .layers import layers
from .noise_memory import noise_memory
from .probe import probe_task
from .results import FAULT, NOT_CHECKED, PASS, Check, Finding
from .running import crash, is_gone, running
from .subject import Unbuilt, described
from .td_target import td_target
from .transitions import transitions

NETWORKS = "actor output", "critic output", "layers", "initial weights"
LOSSES = "buffer", "critic loss", "TD target", "actor loss"
UPDATE = *NETWORKS, *LOSSES, "target networks", "optimizers"
# Each check, and those whose fault could cause one here. One bug is to give one fault.
CHECKS: dict[str, tuple[Callable[[Case], str], tuple[str, ...]]] = {
    "actor output": (outputs.actor_output, ()),
    "critic output": (outputs.critic_output, ()),
    "layers": (layers, ()),
    "initial weights": (initial_weights, ("actor output", "layers")),
    "running": (running, ()),
    "target networks": (targets.target_networks, ()),
    "target copies": (targets.target_copies, ("target networks",)),
    "optimizers": (optimizers.optimizers, ("layers", "target networks")),
    "buffer": (transitions, ()),
    "critic loss": (critic_loss, ("buffer", "optimizers")),
    "TD target": (td_target, ("buffer", "critic loss", "target networks")),
    "actor loss": (actor_loss, ("buffer", "optimizers", "critic loss", "target networks")),
    "gradients": (optimizers.gradients, UPDATE),
    "acting": (acting.acting, ()),
    "acting mode": (acting.acting_mode, ()),
    "noise": (noise.noise, ("acting",)),
    "noise mean": (noise.noise_mean, ("acting", "noise")),
    "noise per arm": (noise.noise_per_arm, ("acting", "noise")),
    "noise memory": (noise_memory, ("acting", "noise")),
    "action limits": (acting.action_limits, ("acting", "noise")),
    "soft update": (targets.soft_update, ("target networks", "optimizers")),
    "sampling": (sampling.sampling, ("buffer", "running")),
    "full buffer": (sampling.full_buffer, ("buffer", "sampling", "running")),
    "probe task": (
        probe_task,
        (*UPDATE, "gradients", "soft update", "sampling", "acting", "action limits"),
    ),
}


def examine(case: Case, only: Collection[str] = CHECKS) -> Iterator[Check]:
    try:
        _ = case.record
    except Unbuilt as error:
        if not (error.__cause__ and is_gone(error.__cause__)):
            raise
        fault = crash(error.__cause__)
        yield Check("running", FAULT, fault.text, fault.place)
        others = (name for name in only if name != "running")
        yield from (Check(name, NOT_CHECKED, MEND) for name in others)
        return
    wanted = {*only, "running"}
    for name in reversed(CHECKS):
        wanted |= {*CHECKS[name][1]} if name in wanted else set()
    faults: list[str] = []
    for name, (function, causes) in CHECKS.items():
        if name in wanted:
            if cause := next((each for each in causes if each in faults), None):
                found = Check(name, NOT_CHECKED, f"Mend the fault in “{cause}” first.")
            else:
                found = _made(name, function, case)
            faults += [name] * (found.result == FAULT)
            yield found


def _made(name: str, function: Callable[[Case], str], case: Case) -> Check:
    try:
        return Check(name, PASS, function(case))
    except Finding as finding:
        return Check(name, finding.result, finding.text, finding.place)
    except UserError as error:
        return Check(name, NOT_CHECKED, str(error))
    except Exception as error:  # an agent of a kind that this check has never met
        return Check(
            name, NOT_CHECKED, f"The check could not follow this agent: {described(error)}"
        )
