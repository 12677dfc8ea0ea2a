"""Other ways to explore than the lesson's Ornstein-Uhlenbeck noise."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ddpg.noise import OUNoise

from .params import Option


class GaussianNoise(OUNoise):
    """A fresh draw at every step, with spread `sigma`: OU noise with no memory."""

    def __init__(self, shape: tuple[int, int], sigma: float) -> None:
        super().__init__(shape, sigma, theta=1.0)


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


class OtherNoise(Option):
    """Explores with the kind that `noise` names."""

    def make_noise(self) -> OUNoise:
        shape, sigma = (self.task.arms, self.task.action_size), self.params.noise_sigma
        match self.params.noise:
            case "pink":
                return PinkNoise(shape, sigma)
            case "parameter":
                return ParameterNoise(shape, sigma, self.actor)
        return GaussianNoise(shape, 0.0 if self.params.noise == "none" else sigma)


class ShiftedWeights(Option):
    """Parameter noise is not added to the actions, but makes others."""

    def act(self, states: np.ndarray) -> np.ndarray:
        if not isinstance(self.noise, ParameterNoise):  # the learner has brought its own
            return super().act(states)
        return self.noise.explore(states, self.greedy(states)).clip(-1, 1)
