"""Other people's files, and a class's table. A student can skip this folder."""

from typing import Any

__all__ = ["Grade", "Grades", "grade"]


def __getattr__(name: str) -> Any:
    """On first use: the table needs `evaluation`, which needs only `foreign`."""
    if name not in __all__:
        raise AttributeError(f"module 'ddpg_lab.grading' has no attribute {name!r}")
    from . import gradebook

    return getattr(gradebook, name)
