"""DDPG (Lillicrap et al., 2016), with a method for each equation. Edit one, and it trains.

`Learner` holds no part of the algorithm. It gives every learner `params` (the settings), `task`
(the sizes), `pace` (this episode's schedules), and a few conveniences such as `tensor`.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam

from .buffer import Batch, ReplayBuffer
from .envs.episodes import Step
from .envs.task import Task
from .learner import Learner, actions_and_z, weights_of
from .networks import Actor, Critic, paired
from .noise import GaussianNoise, OUNoise
from .settings.schedules import Pace
from .settings.schema import Settings
from .support.sources import watch


class Agent(Learner):
    """Acts with noise, remembers every step, and learns from batches of memories."""

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        p = self.params
        self.actor = self.make_actor().to(self.device).eval()
        self.critic = self.make_critic().to(self.device).eval()
        self.target_actor = self.copy(self.actor)
        self.target_critic = self.copy(self.critic)
        self.actor_optimizer = Adam(self.actor.parameters(), p.actor_lr, fused=True)
        self.critic_optimizer = Adam(
            self.critic.parameters(), p.critic_lr, weight_decay=p.weight_decay, fused=True
        )
        self.noise = self.make_noise()
        self.buffer = self.make_buffer()
        self.steps = self.updates = 0

    # The parts

    def make_actor(self, kind: type[Actor] = Actor) -> nn.Module:
        p, actions = self.params, self.task.action_size
        return kind(self.inputs, p.actor_layers, actions, self.generator, p.norm, p.activation)

    def make_critic(self, kind: type[Critic] = Critic, outputs: int = 1) -> nn.Module:
        p, actions = self.params, self.task.action_size
        design = p.norm, p.action_layer, p.activation, outputs
        return kind(self.inputs, p.critic_layers, actions, self.generator, *design)

    def make_noise(self) -> GaussianNoise:
        p = self.params
        return OUNoise((self.task.arms, self.task.action_size), p.noise_sigma, p.ou_theta, p.ou_dt)

    def make_buffer(self, kind: type[ReplayBuffer] = ReplayBuffer) -> ReplayBuffer:
        p, task = self.params, self.task
        return kind(p.buffer_size, task.state_size, task.action_size, p.gamma, p.n_step)

    # The equations

    def value(self, states: Tensor, actions: Tensor) -> Tensor:
        """Q(s, a)"""
        return self.critic(states, actions)

    def next_action(self, next_states: Tensor) -> Tensor:
        """μ'(s')"""
        return self.target_actor(next_states)

    def next_value(self, next_states: Tensor) -> Tensor:
        """Q'(s', μ'(s'))"""
        return self.target_critic(next_states, self.next_action(next_states))

    @torch.no_grad()
    def target(self, batch: Batch[Tensor]) -> Tensor:
        """y = c r + γ Q'(s', μ'(s')), where c is the reward's scale."""
        rewards = self.params.reward_scale * batch.rewards
        return rewards + batch.discounts * self.next_value(batch.next_states)

    def td_error(self, batch: Batch[Tensor]) -> Tensor:
        """Q(s, a) - y"""
        return self.value(batch.states, batch.actions) - self.target(batch)

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        """The mean of (Q(s, a) - y)²."""
        return self.td_error(batch).square().mean()

    def actor_loss(self, batch: Batch[Tensor]) -> Tensor:
        """The mean of -Q(s, μ(s)), plus a cost on z that keeps μ = tanh z off its flat ends."""
        actions, z = actions_and_z(self.actor, batch.states)
        penalty = self.params.tanh_penalty * z.square().mean()
        return -self.value(batch.states, actions).mean() + penalty

    @torch.no_grad()
    def soft_update(self) -> None:
        """w' ← w' + τ (w - w')"""
        for target, network in (self.target_actor, self.actor), (self.target_critic, self.critic):
            for slow, quick in paired(target, network):
                slow.lerp_(quick, self.params.tau)

    def learn(self, sample: Batch[np.ndarray]) -> None:
        """One update: the critic, and then, every `actor_every` times, the actor and targets."""
        batch = Batch(*map(self.tensor, sample))

        self.critic.train()  # the mode matters only to batch norm and dropout
        loss = self.critic_loss(batch)
        self.keep_loss("critic", loss)  # for the plots
        self.critic_optimizer.zero_grad()
        loss.backward()
        self.critic_optimizer.step()
        self.critic.eval()

        self.updates += 1
        if self.updates % self.params.actor_every == 0:
            self.actor.train()
            loss = self.actor_loss(batch)
            self.keep_loss("actor", loss)
            self.actor_optimizer.zero_grad()
            loss.backward(inputs=weights_of(self.actor_optimizer))  # the critic only passes it on
            self.actor_optimizer.step()
            self.actor.eval()

            self.soft_update()

    # What the training loop calls

    def act(self, states: np.ndarray) -> np.ndarray:
        """The actor's choice, with noise, kept within the limits."""
        actions = self.greedy(states)  # μ(s), as an array
        return self.noise.explore(states, actions).clip(-1, 1)

    def step(self, step: Step) -> None:
        """Remember a step of all arms, then make the updates that are due."""
        self.buffer.add(step)
        self.steps += 1
        for _ in range(self.updates_due()):
            self.learn(self.buffer.sample(self.params.batch_size))

    def updates_due(self) -> int:
        """One at each step, unless the schedule says otherwise. None until a batch is stored."""
        ready = len(self.buffer) >= self.params.batch_size
        return self.pace.updates_at(self.steps) if ready else 0

    def begin_episode(self, seed: int, pace: Pace) -> None:
        super().begin_episode(seed, pace)
        self.noise.reset(int(self.rng.integers(2**63)), pace.noise_scale)
        self.buffer.rng = np.random.default_rng(self.rng.integers(2**63))

    def end_episode(self) -> None:
        self.buffer.flush()


watch(__name__)  # so that a run can say whether you edited this file
