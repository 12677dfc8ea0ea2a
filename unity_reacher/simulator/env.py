"""The built-in simulator as Gymnasium environments: many arms, or one."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ..errors import UserError
from ..options import EPISODE_STEPS, checked
from . import physics

STEPS_PER_SECOND = 1 / (physics.TICKS * physics.DT)
OBSERVATION_LIMIT = 1000.0  # far beyond any position or speed that an arm reaches
NOT_FINITE = "actions must be finite, but hold NaN or infinity"
METADATA = {"task": "reacher", "render_modes": ["rgb_array"], "render_fps": STEPS_PER_SECOND}

LABELS = [
    *(
        f"{link} {quantity} {axis}"
        for link in ("upper link", "lower link")
        for quantity, axes in {
            "position": "xyz",
            "rotation": "xyzw",
            "angular velocity": "xyz",
            "velocity": "xyz",
        }.items()
        for axis in axes
    ),
    *(f"{name} {axis}" for name in ("goal position", "hand in its link") for axis in "xyz"),
    "goal speed",
]


def as_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} must be numbers of shape {shape}: {error}") from None
    if array.shape != shape:
        raise UserError(f"{name} must have shape {shape}, not {array.shape}")
    return array


class VectorReacher(VectorEnv):
    """Any number of arms, stepped in one compiled call. `threads` pays from about 10,000 arms."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 20,
        goal_size: float = 5.0,
        goal_speed: float = 1.0,
        render_mode: str | None = None,
        threads: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        params = checked(arms=num_envs, goal_size=goal_size, goal_speed=goal_speed)
        if render_mode not in (None, "rgb_array"):
            raise UserError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        if threads < 1:
            raise UserError(f"threads must be at least 1, not {threads}")
        self.max_episode_steps = EPISODE_STEPS if max_episode_steps is None else max_episode_steps
        if not isinstance(self.max_episode_steps, int | np.integer) or self.max_episode_steps < 1:
            raise UserError(f"max_episode_steps must be 1 or more, not {max_episode_steps!r}")
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise UserError(f"autoreset_mode is one of {modes}, not {autoreset_mode!r}") from None
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.num_envs, self.render_mode = params.arms, render_mode
        self.goal_size, self.goal_speed = params.goal_size, params.goal_speed
        self.single_observation_space = Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (len(LABELS),))
        self.single_action_space = Box(-1.0, 1.0, (4,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads - 1) if threads > 1 else None
        self._seen: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Hang the arms at rest with new goals, or start from `options["observations"]`."""
        super().reset(seed=seed)
        options = dict(options or {})
        if not np.all(options.pop("reset_mask", True)):
            raise UserError("All arms end together, so reset_mask must be true for every one")
        if unknown := set(options) - {"observations"}:
            raise UserError(f"The only reset option is 'observations', not {sorted(unknown)}")
        if options:
            start = self._checked(options["observations"])
        else:
            angles = self.np_random.integers(360, size=self.num_envs)
            speeds = self.np_random.uniform(-1, 1, self.num_envs) * self.goal_speed
            start = physics.at_rest(angles, speeds)
        self._blocks, self._steps = physics.pack(start), 0
        self._seen = start.astype(np.float32)
        return self._seen, {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._seen is None:
            raise ResetNeeded("Call reset() before step()")
        arms = self.num_envs
        torques = as_array("actions", actions, (arms, 4))
        seen, rewards = np.empty((arms, physics.OBSERVED), np.float32), np.zeros(arms)
        terminated, truncated = np.zeros(arms, bool), np.zeros(arms, bool)
        if self._steps == self.max_episode_steps:
            if self.autoreset_mode == AutoresetMode.DISABLED:
                raise ResetNeeded("The episode has ended: call reset()")
            return self.reset()[0], rewards, terminated, truncated, {}
        if not self._advance(torques, seen, rewards):
            raise UserError(NOT_FINITE)
        self._seen = seen
        self._steps += 1
        if self._steps == self.max_episode_steps:
            truncated[:] = True
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                info: dict[str, Any] = {}
                for arm, last in enumerate(seen):
                    self._add_info(info, {"final_obs": last, "final_info": {}}, arm)
                return self.reset()[0], rewards, terminated, truncated, info
        return seen, rewards, terminated, truncated, {}

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        if self._seen is None:
            raise ResetNeeded("Call reset() before render()")
        from ..drawing.scene import draw_arm

        return tuple(np.asarray(draw_arm(arm, self.goal_size)) for arm in self._seen)

    def close_extras(self, **kwargs: Any) -> None:
        if self._pool:
            self._pool.shutdown()

    def _advance(self, actions: np.ndarray, seen: np.ndarray, rewards: np.ndarray) -> bool:
        reach = 1 + self.goal_size / 2
        if self._pool is None:
            return physics.step(self._blocks, actions, reach, seen, rewards)
        if not np.isfinite(actions).all():
            return False
        share = -(-len(self._blocks) // self._threads)

        def advance_from(block: int) -> bool:
            arms = slice(block * physics.LANES, (block + share) * physics.LANES)
            blocks = self._blocks[block : block + share]
            return physics.step(blocks, actions[arms], reach, seen[arms], rewards[arms])

        others = self._pool.map(advance_from, range(share, len(self._blocks), share))
        return all([advance_from(0), *others])

    def _checked(self, observations: ArrayLike) -> np.ndarray:
        start = as_array("observations", observations, (self.num_envs, physics.OBSERVED))
        if not (np.abs(start) <= OBSERVATION_LIMIT).all():
            raise UserError(f"observations must be finite and within ±{OBSERVATION_LIMIT:g}")
        for link in (physics.A, physics.B):
            if not np.allclose(np.linalg.norm(start[:, link + 3 : link + 7], axis=1), 1, atol=0.01):
                raise UserError(f"observations {link + 3}-{link + 6} must be a unit quaternion")
        return start


class Reacher(gymnasium.Env):
    """One arm."""

    metadata = METADATA

    def __init__(
        self, goal_size: float = 5.0, goal_speed: float = 1.0, render_mode: str | None = None
    ) -> None:
        self._arms = VectorReacher(1, goal_size, goal_speed, render_mode)
        self.observation_space = self._arms.single_observation_space
        self.action_space = self._arms.single_action_space
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._arms.np_random = self.np_random
        batched = {key: np.atleast_2d(value) for key, value in (options or {}).items()}
        return self._arms.reset(options=batched)[0][0], {}

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        seen, rewards, _, truncated, _ = self._arms.step(as_array("actions", action, (4,))[None])
        return seen[0], float(rewards[0]), False, bool(truncated[0]), {}

    def render(self) -> Any:
        frames = self._arms.render()
        return frames and frames[0]
