"""The Reacher looks the same in a mirror, so one real step stands for four."""

import numpy as np

# Signs for a link (position, rotation, angular velocity, velocity), the goal, the hand, the speed.
_X = [-1, 1, 1, 1, -1, -1, 1, 1, -1, -1, -1, 1, 1] * 2 + [-1, 1, 1, 1, 1, 1, -1]
_Z = [1, 1, -1, 1, 1, -1, -1, -1, -1, 1, 1, 1, -1] * 2 + [1, 1, -1, 1, 1, 1, -1]
STATE_SIGNS = np.array([np.ones(33), _X, _Z, np.multiply(_X, _Z)], np.float32)
ACTION_SIGNS = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], 2)


def images(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The rows themselves, then their images with x reversed, with z reversed, and with both."""
    return (signs[:, None] * rows).reshape(-1, rows.shape[1])
