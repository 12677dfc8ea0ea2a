"""Stable-Baselines3 and SBX, on our simulator."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecEnv

from ddpg_lab.settings.schedules import pace
from ddpg_lab.settings.schema import Settings
from unity_reacher.simulator.env import EPISODE_STEPS, VectorReacher

ARMS = 20
PEERS = {"Stable-Baselines3": "stable_baselines3", "SBX": "sbx"}  # imported when they are needed


class Arms(VecEnv):
    """The thinnest adapter that their interface allows: all arms still step in one call."""

    def __init__(self, seed: int, reward_scale: float, steps: int = EPISODE_STEPS) -> None:
        self.reward_scale = reward_scale
        self.env, self.total, self.scores = VectorReacher(ARMS, max_episode_steps=steps), 0.0, []
        self.env.reset(seed=seed)
        super().__init__(ARMS, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        seen, rewards, _, done, _ = self.env.step(self.actions)
        self.total += rewards.mean()
        rewards *= self.reward_scale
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

    set_attr = env_method = None  # abstract, and never called


class Peer:
    """A peer's DDPG with as much of our settings as it can take: no mirrors, and no penalty."""

    def __init__(self, name: str, settings: Settings, steps: int = EPISODE_STEPS) -> None:
        p, seed = settings.agent_params, settings.general_params.seed
        self.settings, self.env = settings, Arms(seed, p.reward_scale, steps)
        rates = {"learning_rate": p.actor_lr}
        rates |= {"qf_learning_rate": p.critic_lr} if name == "SBX" else {}
        self.model = import_module(PEERS[name]).TD3(  # which is how both build their DDPG
            "MlpPolicy",
            self.env,
            buffer_size=p.buffer_size,
            learning_starts=p.batch_size,
            batch_size=p.batch_size,
            tau=p.tau,
            gamma=p.gamma,
            policy_delay=p.actor_every,
            target_policy_noise=0.0,
            policy_kwargs={"net_arch": list(p.actor_layers), "n_critics": 1},
            seed=seed,
            device=settings.general_params.device,
            **rates,
        )

    def episode(self) -> float:
        p = self.settings.agent_params
        scale = pace(self.settings.trainer_params, len(self.env.scores) + 1).noise_scale
        self.model.action_noise = OrnsteinUhlenbeckActionNoise(
            np.zeros(4), np.full(4, scale * p.noise_sigma), p.ou_theta, p.ou_dt
        )
        self.model.learn(self.env.env.max_episode_steps * ARMS, reset_num_timesteps=False)
        return self.env.scores[-1]


def peer_ppo(settings: Settings) -> Callable[[], object]:
    """One rollout of Stable-Baselines3's PPO, with the networks and batches of ours."""
    p = settings.agent_params
    layers = {"pi": list(p.actor_layers), "vf": list(p.critic_layers)}
    model = stable_baselines3.PPO(
        "MlpPolicy",
        Arms(0, p.reward_scale),
        n_steps=p.rollout_steps,
        batch_size=p.batch_size,
        n_epochs=p.epochs,
        policy_kwargs={"net_arch": layers, "activation_fn": torch.nn.ReLU},
        device="cpu",
    )
    return lambda: model.learn(p.rollout_steps * ARMS, reset_num_timesteps=False)
