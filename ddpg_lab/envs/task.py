"""What a task is, and what it offers beyond its sizes."""

from typing import NamedTuple


class Traits(NamedTuple):
    features: bool = False  # the way from hand to goal can be worked out from an observation
    mirrors: bool = False  # a step has mirror images
    scene: bool = False  # it can be drawn
    target: float | None = None  # the 100-episode mean that counts as solved
    goals: bool = False  # a step's reward can be worked out for another goal
    mastered: float | None = None  # an episode's score at which training may rest


class Task(NamedTuple):
    name: str  # where scores are measured
    state_size: int
    action_size: int
    arms: int
    traits: Traits = Traits()


# By the "task" in an environment's metadata.
TRAITS = {
    "reacher": Traits(
        features=True, mirrors=True, scene=True, target=30.0, goals=True, mastered=38.0
    )
}
