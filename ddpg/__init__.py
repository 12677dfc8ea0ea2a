"""DDPG on the Unity Reacher. Importing this registers `UnityReacher-v0`, and loads no torch."""

from importlib import import_module
from typing import Any

import gymnasium

__version__ = "0.1.0"

gymnasium.register(
    "UnityReacher-v0",
    entry_point="ddpg.envs.reacher:Reacher",
    vector_entry_point="ddpg.envs.reacher:VectorReacher",
)

_HOMES = {
    "Run": "runs.run",
    "UnityEnvironment": "envs.unity.course",
    "UserError": "errors",
    "evaluate": "evaluation",
    "load_actor": "runs.weights",
    "load_settings": "settings.loading",
    "make_env": "envs",
    "run_study": "study",
    "train": "training",
    "write_report": "show.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ddpg' has no attribute {name!r}")
    return getattr(import_module(f"ddpg.{_HOMES[name]}"), name)
