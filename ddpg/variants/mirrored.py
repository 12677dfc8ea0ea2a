"""Mirrored replay, for a task that offers it."""

from ..agent import Agent
from ..envs.episodes import Step
from ..envs.reacher.mirrors import with_mirror_images


class Mirrored(Agent):
    """Remembers each step together with its mirror images."""

    def step(self, step: Step) -> None:
        super().step(with_mirror_images(step))
