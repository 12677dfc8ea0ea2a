"""Stable-Baselines3 and SBX, on our simulator, with the `classic` hyperparameters."""

from typing import Any

import numpy as np
import sbx
import stable_baselines3
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecEnv

from ddpg import load_settings
from ddpg.envs.reacher.env import EPISODE_STEPS, VectorReacher

ARMS = 20
PEERS = {"Stable-Baselines3": stable_baselines3.DDPG, "SBX": sbx.DDPG}


class Arms(VecEnv):
    """The thinnest adapter that their interface allows: all arms still step in one call."""

    def __init__(self, seed: int) -> None:
        self.env, self.total, self.scores = VectorReacher(ARMS), 0.0, []
        self.env.reset(seed=seed)
        super().__init__(ARMS, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        seen, rewards, _, done, _ = self.env.step(self.actions)
        self.total += rewards.mean()
        if not done[0]:
            return seen, rewards, done, [{} for _ in seen]
        self.scores.append(self.total)
        self.total = 0.0
        infos = [{"terminal_observation": row, "TimeLimit.truncated": True} for row in seen]
        return self.reset(), rewards, done, infos

    def get_attr(self, attr_name: str, indices: object = None) -> list[None]:
        return [None] * ARMS

    def env_is_wrapped(self, wrapper_class: object, indices: object = None) -> list[bool]:
        return [False] * ARMS

    def close(self) -> None:
        self.env.close()

    set_attr = env_method = None  # abstract, and never called by DDPG


class Peer:
    def __init__(self, name: str, seed: int) -> None:
        p, self.env = load_settings(preset="classic").agent_params, Arms(seed)
        noise = OrnsteinUhlenbeckActionNoise(
            np.zeros(4), np.full(4, p.noise_sigma), p.ou_theta, p.ou_dt
        )
        self.model = PEERS[name](
            "MlpPolicy",
            self.env,
            learning_rate=p.actor_lr,
            buffer_size=p.buffer_size,
            learning_starts=p.batch_size,
            batch_size=p.batch_size,
            tau=p.tau,
            gamma=p.gamma,
            train_freq=1,
            gradient_steps=1,
            action_noise=noise,
            policy_kwargs={"net_arch": list(p.actor_layers)},
            seed=seed,
            device="cpu",
            **({"qf_learning_rate": p.critic_lr} if name == "SBX" else {}),
        )

    def episode(self) -> float:
        self.model.learn(EPISODE_STEPS * ARMS, reset_num_timesteps=False)
        return self.env.scores[-1]
