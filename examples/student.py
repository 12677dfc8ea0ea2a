"""DDPG in the shape that the course's solutions have. One line is wrong, and nothing raises.

ddpg check examples/student.py:Agent
ddpg train --learner examples/student.py:Agent
"""

import copy
import random
from collections import deque

import numpy as np
import torch
from torch import Tensor, nn

BUFFER_SIZE, BATCH_SIZE = 200_000, 128
GAMMA, TAU = 0.95, 0.01
LR_ACTOR, LR_CRITIC = 5e-4, 1e-3


def layers(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, outputs)
    )


class OUNoise:
    def __init__(self, shape: tuple[int, int], seed: int) -> None:
        self.shape, self.theta, self.sigma = shape, 0.15, 0.2
        self.rng = np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        self.state = np.zeros(self.shape)

    def sample(self) -> np.ndarray:
        self.state += -self.theta * self.state + self.sigma * self.rng.random(self.shape)
        return self.state


class ReplayBuffer:
    def __init__(self, size: int) -> None:
        self.rows = deque(maxlen=size)

    def add(self, *transition: object) -> None:
        self.rows.append(transition)

    def sample(self) -> list[Tensor]:
        columns = zip(*random.sample(self.rows, BATCH_SIZE), strict=True)
        return [torch.tensor(np.array(each)).float().reshape(BATCH_SIZE, -1) for each in columns]


class Agent:
    def __init__(self, state_size: int, action_size: int, num_agents: int, seed: int) -> None:
        torch.manual_seed(seed)
        self.actor = layers(state_size, action_size).append(nn.Tanh())
        self.critic = layers(state_size + action_size, 1)
        self.actor_target = copy.deepcopy(self.actor)
        self.critic_target = copy.deepcopy(self.critic)
        self.actor_optimizer = torch.optim.Adam(self.actor.parameters(), LR_ACTOR)
        self.critic_optimizer = torch.optim.Adam(self.critic.parameters(), LR_CRITIC)
        self.noise = OUNoise((num_agents, action_size), seed)
        self.memory = ReplayBuffer(BUFFER_SIZE)

    def reset(self) -> None:
        self.noise.reset()

    def act(self, states: np.ndarray, add_noise: bool = True) -> np.ndarray:
        with torch.no_grad():
            actions = self.actor(torch.from_numpy(states).float()).numpy()
        return np.clip(actions + self.noise.sample(), -1, 1) if add_noise else actions

    def step(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_states: np.ndarray,
        dones: np.ndarray,
    ) -> None:
        for transition in zip(states, actions, rewards, next_states, dones, strict=True):
            self.memory.add(*transition)
        if len(self.memory.rows) >= BATCH_SIZE:
            self.learn(self.memory.sample())

    def learn(self, batch: list[Tensor]) -> None:
        states, actions, rewards, next_states, dones = batch
        with torch.no_grad():
            ahead = self.critic_target(torch.cat([next_states, self.actor_target(next_states)], 1))
            targets = rewards + GAMMA * (1 - dones) * ahead
        critic_loss = (self.critic(torch.cat([states, actions], 1)) - targets).square().mean()
        self.critic_optimizer.zero_grad()
        critic_loss.backward()
        self.critic_optimizer.step()

        actor_loss = -self.critic(torch.cat([states, self.actor(states)], 1)).mean()
        self.actor_optimizer.zero_grad()
        actor_loss.backward()
        self.actor_optimizer.step()

        for target, network in (self.actor_target, self.actor), (self.critic_target, self.critic):
            for slow, quick in zip(target.parameters(), network.parameters(), strict=True):
                slow.data.lerp_(quick.data, TAU)
