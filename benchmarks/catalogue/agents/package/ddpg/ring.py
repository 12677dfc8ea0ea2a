import numpy as np
import torch


class Ring:
    def __init__(self, capacity, obs_dim, act_dim):
        self.obs = np.zeros((capacity, obs_dim), np.float32)
        self.act = np.zeros((capacity, act_dim), np.float32)
        self.rew = np.zeros(capacity, np.float32)
        self.obs2 = np.zeros((capacity, obs_dim), np.float32)
        self.end = np.zeros(capacity, np.float32)
        self.capacity, self.cursor, self.filled = capacity, 0, 0

    def push(self, obs, act, rew, obs2, end):
        i = self.cursor
        self.obs[i], self.act[i], self.rew[i], self.obs2[i], self.end[i] = obs, act, rew, obs2, end
        self.cursor = (self.cursor + 1) % self.capacity
        self.filled = min(self.filled + 1, self.capacity)

    def draw(self, size):
        rows = np.random.randint(self.filled, size=size)
        parts = self.obs[rows], self.act[rows], self.rew[rows], self.obs2[rows], self.end[rows]
        return tuple(map(torch.as_tensor, parts))
