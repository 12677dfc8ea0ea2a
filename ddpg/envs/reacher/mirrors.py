"""The Reacher looks the same in a mirror, so one real step stands for four."""

import numpy as np

from ..episodes import Step

# Signs for a link (position, rotation, angular velocity, velocity), the goal, the hand, the speed.
_X = [-1, 1, 1, 1, -1, -1, 1, 1, -1, -1, -1, 1, 1] * 2 + [-1, 1, 1, 1, 1, 1, -1]
_Z = [1, 1, -1, 1, 1, -1, -1, -1, -1, 1, 1, 1, -1] * 2 + [1, 1, -1, 1, 1, 1, -1]
STATE_SIGNS = np.array([np.ones(33), _X, _Z, np.multiply(_X, _Z)], np.float32)
ACTION_SIGNS = np.tile([[1, 1], [1, -1], [-1, 1], [-1, -1]], 2)


def with_mirror_images(step: Step) -> Step:
    """The step itself, then its images with x reversed, with z reversed, and with both."""
    return Step(
        _images(step.states, STATE_SIGNS),
        _images(step.actions, ACTION_SIGNS),
        np.concatenate([step.rewards] * 4),
        _images(step.next_states, STATE_SIGNS),
        *np.concatenate([np.array(step[4:])] * 4, axis=1),  # the flags
    )


def _images(rows: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return (signs[:, None] * rows).reshape(-1, rows.shape[1])
