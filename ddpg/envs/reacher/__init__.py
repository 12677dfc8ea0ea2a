"""The built-in simulator of Unity's Reacher."""

from .env import Reacher, VectorReacher

__all__ = ["Reacher", "VectorReacher"]  # Gymnasium's entry points
