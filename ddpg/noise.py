"""Exploration. Every arm and every action has noise of its own."""

import math

import numpy as np

from .support.sources import watch


class GaussianNoise:
    """A fresh draw at every step, with spread `sigma`."""

    def __init__(self, shape: tuple[int, int], sigma: float) -> None:
        self.shape, self.sigma = shape, sigma
        self.reset(0)

    def reset(self, seed: int, scale: float = 1.0) -> None:
        """Begin an episode, at `scale` times the full strength."""
        self.rng, self.strength = np.random.default_rng(seed), self.sigma * scale

    def sample(self) -> np.ndarray:
        return self.strength * self.rng.standard_normal(self.shape)

    def explore(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return actions + self.sample()


class OUNoise(GaussianNoise):
    """Ornstein-Uhlenbeck: a random walk that is pulled back to zero."""

    def __init__(self, shape: tuple[int, int], sigma: float, theta: float, dt: float) -> None:
        self.theta, self.dt = theta, dt
        super().__init__(shape, sigma)

    def reset(self, seed: int, scale: float = 1.0) -> None:
        super().reset(seed, scale)
        self.x = np.zeros(self.shape)

    def sample(self) -> np.ndarray:
        self.x = (1 - self.theta * self.dt) * self.x + math.sqrt(self.dt) * super().sample()
        return self.x

    @property
    def spread(self) -> float:
        """The standard deviation at which it settles."""
        return self.sigma / math.sqrt(self.theta * (2 - self.theta * self.dt))

    @property
    def correlation_time(self) -> float:
        """The steps over which its correlation falls by a factor of e."""
        kept = 1 - self.theta * self.dt
        return -1 / math.log(kept) if kept > 0 else 0.0


watch(__name__)  # so that a run can say whether you edited this file
