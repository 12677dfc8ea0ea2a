"""What the Reacher's observation implies, for NumPy arrays and torch tensors alike."""

from typing import Any

UPPER_LINK, LOWER_LINK, GOAL = 0, 13, 26  # where each starts in an observation
HALF_LINK = 3.0


def link_tip(states: Any, link: int) -> list[Any]:
    """The x, y and z of a link's far end: its centre, plus half its length along its axis."""
    x, y, z, w = (states[..., link + n] for n in range(3, 7))
    axis = 2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)
    return [states[..., link + n] + HALF_LINK * axis[n] for n in range(3)]


def way_to_goal(states: Any) -> list[Any]:
    """The x, y and z of the vector from the hand to the goal."""
    return [states[..., GOAL + n] - hand for n, hand in enumerate(link_tip(states, LOWER_LINK))]
