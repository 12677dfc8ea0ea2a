import torch
from torch import nn


class Policy(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.norm = nn.Linear(inputs, 64), nn.BatchNorm1d(64)
        self.second, self.head = nn.Linear(64, 48), nn.Linear(48, outputs)

    def forward(self, obs):
        hidden = self.norm(self.first(obs)).relu()
        hidden = self.second(hidden).relu()
        return self.head(hidden).tanh()


class Value(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.body = nn.ModuleList([nn.Linear(inputs + outputs, 64), nn.Linear(64, 48)])
        self.head = nn.Linear(48, 1)

    def forward(self, obs, act):
        x = torch.cat([obs, act], -1)
        for layer in self.body:
            x = nn.functional.leaky_relu(layer(x))
        return self.head(x).squeeze(-1)
