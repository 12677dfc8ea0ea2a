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


def mirrored(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_states: np.ndarray,
    terminated: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """A step of all arms, followed by its three mirror images."""
    return (
        images(states, STATE_SIGNS),
        images(actions, ACTION_SIGNS),
        np.concatenate([rewards] * 4),
        images(next_states, STATE_SIGNS),
        np.concatenate([terminated] * 4),
    )
