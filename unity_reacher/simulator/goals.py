"""Goals that are spread evenly, so that few of them give an actor's true score."""

import numpy as np

from .physics import at_rest

GOLDEN = (5**0.5 - 1) / 2  # steps of this share of a turn never bunch up


def even_starts(count: int, seed: int, goal_speed: float = 1.0) -> np.ndarray:
    """First observations, for `reset(options={"observations": ...})`, in the order of their speeds.

    Each of `count` equal bands of speed gets one goal, and neighbours start far apart. Every speed
    and angle is as likely as in an ordinary episode, so the mean score has no bias.
    """
    rng, bands = np.random.default_rng(seed), np.arange(count)
    speeds = 2 * (bands + rng.random(count)) / count - 1
    angles = np.floor(360 * ((rng.random() + GOLDEN * bands) % 1))
    return at_rest(angles, speeds * goal_speed)
