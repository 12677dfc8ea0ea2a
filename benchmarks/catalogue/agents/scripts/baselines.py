"""DDPG from Stable-Baselines3."""

import gymnasium as gym
import numpy as np
from stable_baselines3 import DDPG
from stable_baselines3.common.noise import NormalActionNoise

env = gym.make("Pendulum-v1")
size = env.action_space.shape[0]
noise = NormalActionNoise(np.zeros(size), 0.1 * np.ones(size))
model = DDPG(
    "MlpPolicy", env, action_noise=noise, batch_size=32, policy_kwargs={"net_arch": [32]}, seed=0
)
model.learn(100_000)
model.save("model")
