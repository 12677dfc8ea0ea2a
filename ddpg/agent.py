"""DDPG (Lillicrap et al., 2016), with TD3's changes (Fujimoto et al., 2018) as switches."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from .buffer import Batch, ReplayBuffer
from .envs.episodes import Step
from .envs.reacher.mirrors import with_mirror_images
from .learner import Learner, Pace, adam, descend
from .networks import Actor, Critic
from .noise import make_noise
from .settings.schema import AgentParams

OBSERVE_EVERY = 25  # steps between updates of the input scaling: neighbouring states are alike


class Agent(Learner):
    """Acts with noise, remembers every step, and learns from batches of memories."""

    actor: Actor

    def __init__(
        self,
        params: AgentParams,
        state_size: int,
        action_size: int,
        arms: int,
        seed: int = 0,
        device: str = "cpu",
    ) -> None:
        super().__init__(params, state_size, seed, device)
        p, inputs, generator = params, self.inputs, self.generator
        self.actor = Actor(inputs, p.actor_layers, action_size, generator, p.norm)
        self.critics = nn.ModuleList(
            Critic(inputs, p.critic_layers, action_size, generator, p.norm, p.action_layer)
            for _ in range(2 if p.twin_critics else 1)
        )
        self.critic = self.critics[0]
        # Networks rest in evaluation mode. The targets share the one input scaling.
        self.networks = nn.ModuleList([self.actor, self.critics]).to(device).eval()
        self.targets = deepcopy(self.networks, {id(inputs): inputs})
        self.target_actor: Any = self.targets[0]
        self.target_critics: Any = self.targets[1]
        self.actor_optimizer = adam(self.actor, p.actor_lr)
        self.critic_optimizer = adam(self.critics, p.critic_lr)
        self.noise = make_noise(p, (arms, action_size), self.actor)
        self.buffer = ReplayBuffer(p.buffer_size, state_size, action_size, p.gamma, p.n_step)
        self.steps = self.updates = 0

    def begin_episode(self, seed: int, pace: Pace) -> None:
        super().begin_episode(seed, pace)
        self.noise.reset(int(self.rng.integers(2**63)), pace.noise_scale)
        self.buffer.rng = np.random.default_rng(self.rng.integers(2**63))

    @torch.no_grad()
    def greedy(self, states: np.ndarray) -> np.ndarray:
        return self.actor(self.tensor(states)).cpu().numpy()

    def act(self, states: np.ndarray) -> np.ndarray:
        """The actor's choice, with noise, kept within the limits."""
        return self.noise.explore(states, self.greedy(states)).clip(-1, 1)

    def step(self, step: Step) -> None:
        """Remember a step of all arms, then make the updates that are due."""
        if self.params.mirror:
            step = with_mirror_images(step)
        self.buffer.add(step)
        if self.steps % OBSERVE_EVERY == 0:
            self.inputs.observe(self.tensor(step.states))
        self.steps += 1
        rate = self.pace.updates_per_step
        if len(self.buffer) >= self.params.batch_size:
            for _ in range(int(self.steps * rate) - int((self.steps - 1) * rate)):
                self.learn(self.buffer.sample(self.params.batch_size))

    def learn(self, sample: Batch[np.ndarray]) -> None:
        """One update: the critic, and then, every `actor_every` times, the actor and targets."""
        batch = Batch(*map(self.tensor, sample))
        self.critics.train()  # train() and eval() matter only to batch norm
        self.critic_losses.append(descend(self.critic_optimizer, self.critic_loss(batch)))
        self.critics.eval()
        self.updates += 1
        if self.updates % self.params.actor_every == 0:
            self.actor.train()
            self.actor_losses.append(descend(self.actor_optimizer, self.actor_loss(batch)))
            self.actor.eval()
            self.soft_update()

    def critic_loss(self, batch: Batch[Tensor]) -> Tensor:
        """The mean of (Q(s, a) - y)², where y = r + γⁿ Q'(s', μ'(s'))."""
        with torch.no_grad():
            next_actions = self.target_actor(batch.next_states)
            if self.params.target_noise:  # TD3
                next_actions = (next_actions + self.tensor(self.smoothing())).clamp(-1, 1)
            next_values = [q(batch.next_states, next_actions) for q in self.target_critics]
            next_value = torch.stack(next_values).amin(0)  # DDPG has one critic, TD3 two
            y = self.params.reward_scale * batch.rewards + batch.discounts * next_value
        return torch.stack(
            [mse_loss(q(batch.states, batch.actions), y) for q in self.critics]
        ).sum()

    def actor_loss(self, batch: Batch[Tensor]) -> Tensor:
        """The mean of -Q(s, μ(s)), plus a penalty that keeps tanh off its flat ends."""
        z = self.actor.before_tanh(batch.states)
        value = self.critic(batch.states, torch.tanh(z))
        return -value.mean() + self.params.tanh_penalty * z.square().mean()

    @torch.no_grad()
    def soft_update(self) -> None:
        """θ' ← θ' + τ (θ - θ'), for weights and for batch norm's running statistics."""
        targets = [*self.targets.parameters(), *self.targets.buffers()]
        sources = [*self.networks.parameters(), *self.networks.buffers()]
        for target, source in zip(targets, sources, strict=True):
            if target is not source and target.is_floating_point():
                target.lerp_(source, self.params.tau)

    def smoothing(self) -> np.ndarray:
        """TD3's clipped noise for a batch of target actions."""
        p = self.params
        noise = self.rng.normal(0, p.target_noise, (p.batch_size, self.noise.shape[1]))
        return noise.clip(-p.target_noise_clip, p.target_noise_clip)

    def end_episode(self) -> None:
        self.buffer.flush()

    @torch.no_grad()
    def estimate(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        values = self.critic(self.tensor(states), self.tensor(actions))
        return values.cpu().numpy() / self.params.reward_scale

    def parts(self) -> dict[str, Any]:
        names = "networks", "targets", "actor_optimizer", "critic_optimizer", "buffer"
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps": self.steps, "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.steps, self.updates = state["steps"], state["updates"]
