"""Options of exploration, for whatever noise the agent has."""

import numpy as np

from .params import Option


class Fading(Option):
    """The noise halves every `noise_half_life` steps, down to `noise_floor`."""

    noise_scale = 1.0

    def reset(self, seed: int | None = None, noise_scale: float = 1.0) -> None:
        super().reset(seed, noise_scale)
        self.noise_scale = noise_scale

    def act(self, states: np.ndarray) -> np.ndarray:
        faded = self.noise_scale * 0.5 ** (self.steps / self.params.noise_half_life)
        self.noise.strength = self.noise.sigma * max(faded, self.params.noise_floor)
        return super().act(states)


class WarmingUp(Option):
    """Acts at random for the first `warmup_steps`, and learns meanwhile if `warmup_updates`."""

    def act(self, states: np.ndarray) -> np.ndarray:
        if self.steps < self.params.warmup_steps:
            return self.rng.uniform(-1, 1, (len(states), self.task.action_size))
        return super().act(states)

    def updates_due(self) -> int:
        is_warm = self.params.warmup_updates or self.steps > self.params.warmup_steps
        return super().updates_due() if is_warm else 0
