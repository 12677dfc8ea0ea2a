"""The goal does not move the arm, so a step that was made for one goal is a step for any other."""

import numpy as np

from .features import GOAL, LOWER_LINK, link_tip
from .physics import GOAL_HEIGHT, GOAL_ORBIT, GOAL_SPEED, TICK_REWARD, TICKS


def hands(states: np.ndarray) -> np.ndarray:
    return np.array(link_tip(states, LOWER_LINK))


def bearing(points: np.ndarray) -> np.ndarray:
    """The angle round the shoulder, in radians, of points given as rows of x, y and z."""
    return np.arctan2(points[0], points[2])


def give_goals(
    states: np.ndarray, next_states: np.ndarray, angles: np.ndarray, speeds: np.ndarray, size: float
) -> np.ndarray:
    """Write these goals into the states, and return the rewards that they would have paid.

    The hand is seen only between steps, so it is taken to move straight within one.
    """
    ticks = np.arange(TICKS + 1)[:, None]
    turned = angles + ticks * np.radians(speeds)
    x, z = GOAL_ORBIT * np.sin(turned), GOAL_ORBIT * np.cos(turned)
    for rows, tick in (states, 0), (next_states, -1):
        rows[:, GOAL], rows[:, GOAL + 2], rows[:, GOAL_SPEED] = x[tick], z[tick], speeds
    start, end = hands(states)[:, None], hands(next_states)[:, None]
    hand = start + ticks[:-1] / TICKS * (end - start)
    miss = (hand[0] - x[1:]) ** 2 + (hand[1] - GOAL_HEIGHT) ** 2 + (hand[2] - z[1:]) ** 2
    return TICK_REWARD * (miss < (1 + size / 2) ** 2).sum(0)
