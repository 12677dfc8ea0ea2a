"""Noise that falls from step to step, for a run that must learn within its first episode."""

import numpy as np

from ..agent import Agent
from ..envs.task import Task
from ..settings.schema import Settings


class Fading(Agent):
    """The noise halves every `noise_half_life` steps, down to `noise_floor`."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        self.noise_floor = settings.trainer_params.noise_floor

    def act(self, states: np.ndarray) -> np.ndarray:
        faded = self.pace.noise_scale * 0.5 ** (self.steps / self.params.noise_half_life)
        self.noise.strength = self.noise.sigma * max(faded, self.noise_floor)
        return super().act(states)
