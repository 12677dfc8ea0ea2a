"""A reader's learner, written against release fd6c762. It overrides equations, and no more."""

import torch
from torch import nn

from ddpg.agent import Agent
from ddpg.noise import OUNoise


class Steady(OUNoise):
    def sample(self):
        self.x = 0.5 * self.x + self.strength * self.rng.standard_normal(self.shape)
        return self.x


class Equations(Agent):
    defaults = {"tau": 0.05}

    def make_actor(self):
        sizes = self.task.state_size, self.task.action_size
        return nn.Sequential(nn.Linear(sizes[0], 6), nn.ELU(), nn.Linear(6, sizes[1]), nn.Tanh())

    def make_noise(self):
        return Steady((self.task.arms, self.task.action_size), self.params.noise_sigma, 0.5, 1.0)

    @torch.no_grad()
    def target(self, batch):
        return 5 * batch.rewards + batch.discounts * self.next_value(batch.next_states)

    def critic_loss(self, batch):
        return self.td_error(batch).abs().mean()

    def act(self, states):
        return (self.greedy(states) + self.noise.sample()).clip(-1, 1)
