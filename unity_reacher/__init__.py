"""The Reacher task, with no torch: a simulator, its drawing, and real Unity builds.

For course code: `from unity_reacher import UnityEnvironment`, in place of `unityagents`. Many
solutions have a `ddpg.py` of their own, so nothing here imports `ddpg`.

Importing this registers `UnityReacher-v0` with Gymnasium.
"""

from typing import Any

import gymnasium

gymnasium.register(
    "UnityReacher-v0",
    entry_point="unity_reacher.simulator.env:Reacher",
    vector_entry_point="unity_reacher.simulator.env:VectorReacher",
)

__all__ = ["UnityEnvironment"]


def __getattr__(name: str) -> Any:
    """On first use, since the simulator's compiler is slow to import."""
    if name != "UnityEnvironment":
        raise AttributeError(f"module 'unity_reacher' has no attribute {name!r}")
    from .course.environment import UnityEnvironment

    return UnityEnvironment
