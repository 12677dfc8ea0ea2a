"""The Gymnasium entry points of earlier releases, which a stored `EnvSpec` may name."""

from unity_reacher.simulator.env import Reacher, VectorReacher

__all__ = ["Reacher", "VectorReacher"]
