"""Faster copies of the lesson's update, for `fast_update`. A student can skip this folder."""

from collections.abc import Collection
from contextlib import AbstractContextManager

from ...agent import Agent
from ..table import own_classes


def why_not(agent: Agent, edits: Collection[str]) -> str | None:
    """What keeps a copy from standing in for this agent's update, if anything."""
    p = agent.params
    if own := own_classes(type(agent)):
        return f"{own[0].__name__} is your own learner"
    if edits:
        return f"you changed {', '.join(edits)}"
    if agent.device == "cuda":
        return None
    if agent.device != "cpu":
        return f"device is {agent.device!r}"
    if (p.norm, p.activation) != ("none", "relu"):
        return f"norm is {p.norm!r}" if p.norm != "none" else f"activation is {p.activation!r}"
    return None


def standing_in(agent: Agent) -> AbstractContextManager[None]:
    if agent.device == "cuda":
        from .graphs import as_graphs

        return as_graphs(agent)
    from .update import by_hand

    return by_hand(agent)
