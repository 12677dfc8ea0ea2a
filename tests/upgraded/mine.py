"""`format_2/mine.py`, after the steps in the changelog."""

import numpy as np
from torch import nn

from ddpg.agent import Agent
from ddpg.buffer import Batch, ReplayBuffer
from ddpg_lab.networks import Actor


class Recent(ReplayBuffer):
    paid = 0

    def store(self, rows):
        self.paid += int((self.columns(rows).rewards > 0).sum())
        return super().store(rows)

    def sample(self, size):
        states, actions, rewards, discounts, after = self.columns(self.rows[self.choose(size)])
        return Batch(states, actions, np.minimum(rewards, 0.03), discounts, after)


class Mine(Agent):
    def __init__(self, *args, width=6):
        self.width = width
        super().__init__(*args)

    def make_actor(self):
        width = self.width
        return nn.Sequential(nn.Linear(33, width), nn.ReLU(), nn.Linear(width, 4), nn.Tanh())

    def make_buffer(self):
        return super().make_buffer(Recent)


class Halved(Actor):
    def forward(self, states):
        x = self.inputs(states)
        for fc, norm in self.hidden:
            x = self.activation(norm(fc(x)))
        return 0.5 * self.output(x).tanh()


class Gentle(Agent):
    def make_actor(self):
        return super().make_actor(Halved)
