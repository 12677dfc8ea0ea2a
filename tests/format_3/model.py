import torch
import torch.nn.functional as F
from torch import nn


def spread(layer):
    bound = layer.weight.size(1) ** -0.5
    return -bound, bound


class Actor(nn.Module):
    def __init__(self, state_size, action_size, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.fc1 = nn.Linear(state_size, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, action_size)
        self.fc1.weight.data.uniform_(*spread(self.fc1))
        self.fc3.weight.data.uniform_(-3e-3, 3e-3)

    def forward(self, state):
        x = F.relu(self.fc1(state))
        x = F.relu(self.fc2(x))
        return torch.tanh(self.fc3(x))


class Critic(nn.Module):
    def __init__(self, state_size, action_size, seed):
        super().__init__()
        torch.manual_seed(seed + 1)
        self.state_layer = nn.Linear(state_size, 64)
        self.joint_layer = nn.Linear(64 + action_size, 48)
        self.out = nn.Linear(48, 1)
        self.out.weight.data.uniform_(-3e-3, 3e-3)

    def forward(self, state, action):
        h = F.relu(self.state_layer(state))
        h = torch.cat((h, action), dim=1)
        h = F.relu(self.joint_layer(h))
        return self.out(h)
