"""A Unity build as a Gymnasium vector environment."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ..course.environment import UnityEnvironment
from ..course.simulated import BRAIN
from ..errors import UserError
from ..options import COURSE
from ..simulator.env import as_array


class VectorUnity(VectorEnv):
    """One row for each of the build's agents.

    As in Gymnasium, the step after an agent's end is spent on its reset. Unity never shows an
    episode's last state, so the one before stands in for it, and `hides_last_state` says so.
    The player takes its seed once, at launch: `reset(seed=...)` cannot change it.
    """

    def __init__(
        self,
        build: Path,
        seed: int = 0,
        window: bool = False,
        real_time: bool = False,
        **goal: float,
    ) -> None:
        self.closed = True  # if the launch fails, Gymnasium 1.1 has nothing to close
        self.unity = UnityEnvironment(build, seed=seed, no_graphics=not window)
        self.closed, self._train_mode = False, not real_time
        try:
            names = self.unity.external_brain_names
            if len(names) != 1:
                raise UserError(f"{build} must have one external brain, and has {len(names)}")
            self._name, brain = names[0], self.unity.brains[names[0]]
            size = brain.vector_observation_space_size * brain.num_stacked_vector_observations
            if brain.vector_action_space_type != "continuous" or not size:
                raise UserError(f"{build} must have continuous actions and vector observations")
            announced = self.unity._resetParameters  # other tasks have no goal to set
            config = {k: v for k, v in goal.items() if k in announced or v != COURSE[k]}
            self.num_envs = len(self.unity.reset(self._train_mode, config)[self._name].agents)
            self.reset()
        except BaseException:
            self.unity.close()
            raise
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "hides_last_state": True}
        if (self._name, size, brain.vector_action_space_size) == (BRAIN, 33, 4):
            self.metadata["task"] = "reacher"
        self.single_observation_space = Box(-np.inf, np.inf, (size,))
        self.single_action_space = Box(-1.0, 1.0, (brain.vector_action_space_size,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """`options` are the build's reset parameters."""
        self._seen = self._start(options)
        self._ended = np.zeros(len(self._seen), bool)
        return self._seen.copy(), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        rows = as_array("actions", actions, self.action_space.shape or ())
        playing, before = ~self._ended, self._seen
        if not playing.any():  # the player already shows the next episode
            self._ended = playing
            return before.copy(), np.zeros(self.num_envs), playing.copy(), playing.copy(), {}
        # The scene cannot wait for one agent, so that one idles for the step of its reset.
        rows = np.where(playing[:, None], rows, 0)
        info = self.unity.step(rows[np.argsort(self._order)])[self._name]
        self._seen, rewards, done, timed_out = self._rows(info)
        terminated = done & ~timed_out & playing
        if self.unity.global_done:  # the whole scene's time limit
            self._seen, done = self._start(), playing
        self._ended = done & playing
        seen = np.where(self._ended[:, None], before, self._seen)
        return seen, rewards * playing, terminated, self._ended & ~terminated, {}

    def close_extras(self, **kwargs: Any) -> None:
        self.unity.close()

    def _start(self, config: dict[str, Any] | None = None) -> np.ndarray:
        info = self.unity.reset(self._train_mode, config)[self._name]
        self._ids = list(info.agents)
        return self._rows(info)[0]

    def _rows(self, info: Any) -> list[np.ndarray]:
        """Keep each agent in its row, in whatever order the player lists them."""
        place = {agent: index for index, agent in enumerate(info.agents)}
        if len(place) != self.num_envs or place.keys() != set(self._ids):
            raise UserError("This build's agents come and go: every agent must act at every step")
        self._order = np.array([place[agent] for agent in self._ids])
        seen = info.vector_observations.astype(np.float32)
        columns = seen, info.rewards, info.local_done, info.max_reached
        return [np.asarray(column)[self._order] for column in columns]
