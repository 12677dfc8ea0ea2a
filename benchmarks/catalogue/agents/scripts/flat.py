"""DDPG in CleanRL's style: one flat script, on a vector of Gymnasium environments."""

import argparse
import copy

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


class QNetwork(nn.Module):
    def __init__(self, states, actions):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(states + actions, 32), nn.Linear(32, 1)

    def forward(self, x, a):
        return self.fc2(F.relu(self.fc1(torch.cat([x, a], 1))))


class Actor(nn.Module):
    def __init__(self, states, high):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(states, 32), nn.Linear(32, len(high))
        self.register_buffer("action_scale", torch.tensor(high))

    def forward(self, x):
        return torch.tanh(self.fc2(F.relu(self.fc1(x)))) * self.action_scale


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--env-id", default="Pendulum-v1")
    parser.add_argument("--num-envs", type=int, default=2)
    parser.add_argument("--learning-starts", type=int, default=300)
    parser.add_argument("--gamma", type=float, default=0.98)
    args = parser.parse_args()
    torch.manual_seed(0)
    rng = np.random.default_rng(0)

    def make_env():
        return gym.wrappers.RecordEpisodeStatistics(gym.make(args.env_id))

    envs = gym.vector.SyncVectorEnv([make_env] * args.num_envs)
    low, high = envs.single_action_space.low, envs.single_action_space.high
    states = envs.single_observation_space.shape[0]
    actor, qf1 = Actor(states, high), QNetwork(states, len(high))
    target_actor, qf1_target = copy.deepcopy(actor), copy.deepcopy(qf1)
    q_optimizer = torch.optim.Adam(qf1.parameters(), lr=3e-4)
    actor_optimizer = torch.optim.Adam(actor.parameters(), lr=3e-4)
    rb = []

    obs, _ = envs.reset(seed=0)
    for global_step in range(100_000):
        if global_step < args.learning_starts:
            actions = rng.uniform(low, high, envs.action_space.shape)
        else:
            with torch.no_grad():
                actions = actor(torch.Tensor(obs)).numpy()
            actions = (actions + rng.normal(0, 0.1 * high, actions.shape)).clip(low, high)
        next_obs, rewards, terminations, truncations, infos = envs.step(actions)
        rb.extend(zip(obs, actions, rewards, next_obs, terminations))
        obs = next_obs

        if global_step > args.learning_starts:
            drawn = [rb[i] for i in rng.integers(len(rb), size=32)]
            s, a, r, s2, d = (torch.Tensor(np.array(column, float)) for column in zip(*drawn))
            with torch.no_grad():
                y = r + (1 - d) * args.gamma * qf1_target(s2, target_actor(s2)).view(-1)
            qf1_loss = F.mse_loss(qf1(s, a).view(-1), y)
            q_optimizer.zero_grad()
            qf1_loss.backward()
            q_optimizer.step()

            if global_step % 2 == 0:
                actor_loss = -qf1(s, actor(s)).mean()
                actor_optimizer.zero_grad()
                actor_loss.backward()
                actor_optimizer.step()
                for net, target in (actor, target_actor), (qf1, qf1_target):
                    for param, slow in zip(net.parameters(), target.parameters()):
                        slow.data.lerp_(param.data, 0.005)
