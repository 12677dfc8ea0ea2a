"""Other ways to explore than the lesson's Ornstein-Uhlenbeck noise."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ..agent import Agent
from ..noise import GaussianNoise, OUNoise
from ..settings.schema import Settings
from ..support.sources import watch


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

    def __init__(self, shape: tuple[int, int], sigma: float, actor: nn.Module) -> None:
        self.actor = actor
        self.layers = [layer for layer in actor.modules() if isinstance(layer, nn.Linear)]
        super().__init__(shape, sigma)

    def reset(self, seed: int, scale: float = 1.0) -> None:
        super().reset(seed, scale)
        self.size = self.FIRST_SIZE
        self.shifts = [self._draw(layer) for layer in self.layers]

    def _draw(self, layer: nn.Linear) -> Tensor:
        shape = (self.shape[0], layer.in_features, layer.out_features)
        return torch.from_numpy(self.rng.standard_normal(shape, np.float32)).to(layer.weight.device)

    def _shifted(self, shift: Tensor, layer: nn.Module, given: tuple[Tensor], y: Tensor) -> Tensor:
        return y + self.size * torch.bmm(given[0][:, None], shift)[:, 0]

    @torch.no_grad()
    def explore(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        with ExitStack() as hooks:
            for layer, shift in zip(self.layers, self.shifts, strict=True):
                hooks.enter_context(layer.register_forward_hook(partial(self._shifted, shift)))
            shifted = self.actor(torch.as_tensor(states).to(self.shifts[0])).cpu().numpy()
        too_small = np.sqrt(np.mean((shifted - actions) ** 2)) < self.strength
        self.size = min(self.size * self.ADAPTATION ** (1 if too_small else -1), self.MAX_SIZE)
        return shifted


def other_noise(agent: Agent, settings: Settings) -> None:
    """Explore with the kind that `noise` names, unless the learner has brought its own."""
    p, usual = agent.params, agent.noise
    if type(usual) is OUNoise and (usual.sigma, usual.theta) == (p.noise_sigma, p.ou_theta):
        match p.noise:
            case "gaussian":
                agent.noise = GaussianNoise(usual.shape, p.noise_sigma)
            case "pink":
                agent.noise = PinkNoise(usual.shape, p.noise_sigma)
            case "parameter":
                agent.noise = ParameterNoise(usual.shape, p.noise_sigma, agent.actor)
            case "none":
                agent.noise = GaussianNoise(usual.shape, 0.0)


watch(__name__)
