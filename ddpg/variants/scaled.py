"""Input scaling that follows the states as they come."""

from ..agent import Agent
from ..envs.episodes import Step

OBSERVE_EVERY = 25  # steps: neighbouring states are alike


class Scaled(Agent):
    """Keeps the inputs' running mean and spread up to date."""

    def step(self, step: Step) -> None:
        if self.steps % OBSERVE_EVERY == 0:
            self.inputs.observe(self.tensor(step.states))
        super().step(step)
