"""Exploration. Every arm and every action has noise of its own."""

import math

import numpy as np
import torch
from torch import nn

from .networks import Actor
from .settings.schema import AgentParams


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


class PinkNoise(GaussianNoise):
    """Power falls as 1/frequency, so every time scale is explored alike."""

    STEPS = 1024

    def reset(self, seed: int, scale: float = 1.0) -> None:
        super().reset(seed, scale)
        self.waiting: list[np.ndarray] = []

    def sample(self) -> np.ndarray:
        if not self.waiting:
            gain = np.maximum(np.abs(np.fft.fftfreq(self.STEPS)), 1 / self.STEPS) ** -0.5
            gain /= np.sqrt(np.mean(gain**2))
            white = np.fft.rfft(self.rng.standard_normal((*self.shape, self.STEPS)))
            pink = np.fft.irfft(white * gain[: white.shape[-1]])
            self.waiting = list(np.moveaxis(pink, -1, 0))
        return self.strength * self.waiting.pop()


class ParameterNoise(GaussianNoise):
    """Each arm acts with its own shifted weights, drawn once an episode (Plappert et al., 2018).

    The shift's size adapts, so that actions differ from the actor's by a spread of `sigma`.
    """

    FIRST_SIZE, MAX_SIZE, ADAPTATION = 0.05, 10.0, 1.05

    def __init__(self, shape: tuple[int, int], sigma: float, actor: Actor) -> None:
        self.actor = actor
        super().__init__(shape, sigma)

    def reset(self, seed: int, scale: float = 1.0) -> None:
        super().reset(seed, scale)
        self.size = self.FIRST_SIZE
        self.shifts = [self._draw(layer) for layer in self.actor.layers]

    def _draw(self, layer: nn.Linear) -> torch.Tensor:
        shape = (self.shape[0], layer.in_features, layer.out_features)
        return torch.from_numpy(self.rng.standard_normal(shape, np.float32)).to(layer.weight.device)

    @torch.no_grad()
    def explore(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        actor = self.actor
        x = actor.inputs(torch.as_tensor(states).to(self.shifts[0]))
        for index, (layer, shift) in enumerate(zip(actor.layers, self.shifts, strict=True)):
            x = layer(x) + self.size * torch.bmm(x[:, None], shift)[:, 0]
            if layer is not actor.layers[-1]:
                x = torch.relu(actor.norms[index](x) if actor.norms else x)
        shifted = torch.tanh(x).cpu().numpy()
        too_small = np.sqrt(np.mean((shifted - actions) ** 2)) < self.strength
        self.size = min(self.size * self.ADAPTATION ** (1 if too_small else -1), self.MAX_SIZE)
        return shifted


def make_noise(params: AgentParams, shape: tuple[int, int], actor: Actor) -> GaussianNoise:
    match params.noise:
        case "ou":
            return OUNoise(shape, params.noise_sigma, params.ou_theta, params.ou_dt)
        case "gaussian":
            return GaussianNoise(shape, params.noise_sigma)
        case "pink":
            return PinkNoise(shape, params.noise_sigma)
        case "parameter":
            return ParameterNoise(shape, params.noise_sigma, actor)
        case "none":
            return GaussianNoise(shape, 0.0)
