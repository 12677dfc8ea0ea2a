"""A config, plain `nn.Sequential`s, no `step`, and a function that builds the agent."""

import random
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn


@dataclass
class Config:
    observations: int
    actions: int
    gamma: float = 0.98
    tau: float = 0.005
    batch_size: int = 100
    memory_size: int = 50_000
    sigma: float = 0.15


def mlp(inputs, outputs, *last):
    layers = nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    return nn.Sequential(*layers, *last)


class Memory:
    def __init__(self, config):
        self.config, self.items, self.position = config, [], 0

    def __len__(self):
        return len(self.items)

    def put(self, item):
        if len(self.items) < self.config.memory_size:
            self.items.append(item)
        else:
            self.items[self.position] = item
            self.position = (self.position + 1) % self.config.memory_size

    def sample(self):
        columns = zip(*random.choices(self.items, k=self.config.batch_size))
        names = "s", "a", "r", "s2", "d"
        return {k: torch.tensor(np.array(v), dtype=torch.float32) for k, v in zip(names, columns)}


class DDPG:
    def __init__(self, config):
        self.config, self.memory, self.updates = config, Memory(config), 0
        self.actor = mlp(config.observations, config.actions, nn.Tanh())
        self.critic = mlp(config.observations + config.actions, 1)
        self.target_actor, self.target_critic = deepcopy(self.actor), deepcopy(self.critic)
        self.optimizers = {
            "actor": torch.optim.Adam(self.actor.parameters(), 1e-3),
            "critic": torch.optim.Adam(self.critic.parameters(), 1e-3),
        }

    @torch.no_grad()
    def select_action(self, states):
        actions = self.actor(torch.tensor(states, dtype=torch.float32))
        actions += self.config.sigma * torch.randn_like(actions)
        return actions.clamp(-1, 1).numpy()

    def remember(self, states, actions, rewards, next_states, dones):
        for i in range(len(states)):
            self.memory.put((states[i], actions[i], rewards[i], next_states[i], dones[i]))

    def descend(self, name, loss):
        self.optimizers[name].zero_grad()
        loss.backward()
        self.optimizers[name].step()

    def update(self):
        b = self.memory.sample()
        reward, alive = b["r"].unsqueeze(1), 1 - b["d"].unsqueeze(1)
        future = self.target_critic(torch.cat([b["s2"], self.target_actor(b["s2"])], 1))
        wanted = (reward + self.config.gamma * alive * future).detach()
        estimate = self.critic(torch.cat([b["s"], b["a"]], 1))
        self.descend("critic", nn.MSELoss()(estimate, wanted))
        self.descend("actor", -self.critic(torch.cat([b["s"], self.actor(b["s"])], 1)).mean())
        self.updates += 1
        self.follow(self.target_actor, self.actor)
        self.follow(self.target_critic, self.critic)

    def follow(self, target, source):
        tau, new = self.config.tau, source.state_dict()
        mixed = {k: tau * new[k] + (1 - tau) * old for k, old in target.state_dict().items()}
        target.load_state_dict(mixed)


def build(state_size, action_size):
    return DDPG(Config(state_size, action_size))
