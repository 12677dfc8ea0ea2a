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
    copies = Step(*(np.concatenate([column] * 4) for column in step))
    arms = len(step.states)
    states, actions = STATE_SIGNS.repeat(arms, 0), ACTION_SIGNS.repeat(arms, 0)
    return copies._replace(
        states=copies.states * states,
        actions=copies.actions * actions,
        next_states=copies.next_states * states,
    )
