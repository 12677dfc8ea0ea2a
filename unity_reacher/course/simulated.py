"""The simulator, dressed as `unityagents` presents a Unity scene. It needs none of that library."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..simulator.env import VectorReacher

BRAIN = "ReacherBrain"


@dataclass
class BrainParameters:
    brain_name: str = BRAIN
    vector_observation_space_size: int = 33
    vector_observation_space_type: str = "continuous"
    num_stacked_vector_observations: int = 1
    vector_action_space_size: int = 4
    vector_action_space_type: str = "continuous"
    vector_action_descriptions: list[str] = field(default_factory=lambda: [""] * 4)
    number_visual_observations: int = 0
    camera_resolutions: list[Any] = field(default_factory=list)


class BrainInfo:
    def __init__(
        self, seen: np.ndarray, actions: np.ndarray, rewards: np.ndarray, done: bool
    ) -> None:
        arms = len(seen)
        self.agents = list(range(arms))
        self.vector_observations = seen.astype(float)
        self.rewards: list[float] = rewards.tolist()
        self.local_done, self.max_reached = [done] * arms, [done] * arms
        self.previous_vector_actions = actions
        self.visual_observations: list[np.ndarray] = []
        self.text_observations, self.previous_text_actions = [""] * arms, [""] * arms
        self.memories = np.zeros((0, 0))


class SimulatedAcademy:
    academy_name, logfile_path = "ReacherAcademy", ""
    number_brains = number_external_brains = 1

    def __init__(self, arms: int, seed: int) -> None:
        self.brains = {BRAIN: BrainParameters()}
        self.brain_names, self.external_brain_names = [BRAIN], [BRAIN]
        self.global_done: bool | None = None
        self._env, self._rng = VectorReacher(arms), np.random.default_rng(seed % 2**32)
        self._resetParameters = {
            "goal_size": self._env.goal_size,
            "goal_speed": self._env.goal_speed,
        }

    def __str__(self) -> str:
        return f"Built-in simulator, {self._env.num_envs} arms, {self._resetParameters}"

    def reset(self, train_mode: bool, config: dict[str, float]) -> dict[str, BrainInfo]:
        arms, chosen = self._env.num_envs, self._resetParameters | config
        self._env = VectorReacher(arms, chosen["goal_size"], chosen["goal_speed"])
        self._env.np_random, self._resetParameters, self.global_done = self._rng, chosen, False
        return {BRAIN: BrainInfo(self._env.reset()[0], np.zeros((arms, 4)), np.zeros(arms), False)}

    def step(self, actions: dict[str, list[float]], *unused: object) -> dict[str, BrainInfo]:
        arms = self._env.num_envs
        torques = np.reshape(actions.get(BRAIN, np.zeros(arms * 4)), (arms, 4))
        seen, rewards, _, truncated, _ = self._env.step(torques)
        if truncated[0]:  # Unity shows the next episode's first state beside `done`
            seen, _ = self._env.reset()
        return {BRAIN: BrainInfo(seen, torques, rewards, bool(truncated[0]))}
