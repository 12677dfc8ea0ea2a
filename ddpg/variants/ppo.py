"""PPO (Schulman et al., 2017): learn from a fresh rollout, without straying far from its policy."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ..envs.episodes import Step
from ..inputs import Inputs
from ..learner import Learner, adam, descend
from ..networks import OUTPUT_BOUND, Actor, Critic, linear
from ..settings.schema import AgentParams


class GaussianActor(Actor):
    """An actor with a second head, for the log of its spread. Called plainly, it gives the mean."""

    def __init__(
        self, inputs: Inputs, params: AgentParams, action_size: int, generator: torch.Generator
    ) -> None:
        super().__init__(inputs, params.actor_layers, action_size, generator, params.norm)
        self.log_std = linear(params.actor_layers[-1], action_size, generator, OUTPUT_BOUND)
        torch.nn.init.constant_(self.log_std.bias, 0.3)  # at 0, the ReLU would start half dead

    def distribution(self, states: Tensor) -> torch.distributions.Normal:
        x = self.features(states)
        spread = torch.exp(-torch.relu(self.log_std(x)))
        return torch.distributions.Normal(torch.tanh(self.layers[-1](x)), spread, False)


def advantages(
    rollout: Step, values: np.ndarray, next_values: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Generalised advantage estimates, for arrays of (steps, arms).

    A time limit cuts the sum, but only the task's own end cuts the bootstrap.
    """
    surprises = rollout.rewards + gamma * ~rollout.terminated * next_values - values
    result, later = np.zeros_like(values), 0.0
    for t in reversed(range(len(values))):
        later = rollout.usable[t] * (surprises[t] + gamma * gae_lambda * ~rollout.ended[t] * later)
        result[t] = later
    return result


def clipped_loss(log_ratio: Tensor, advantage: Tensor, clip_range: float) -> Tensor:
    ratio = log_ratio.exp()
    return -torch.min(
        ratio * advantage, ratio.clamp(1 - clip_range, 1 + clip_range) * advantage
    ).mean()


class PPO(Learner):
    actor: GaussianActor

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
        self.actor = GaussianActor(self.inputs, params, action_size, self.generator).to(device)
        self.critic = Critic(self.inputs, params.critic_layers, 0, self.generator, params.norm)
        self.critic.to(device)
        self.actor_optimizer = adam(self.actor, params.actor_lr)
        self.critic_optimizer = adam(self.critic, params.critic_lr)
        self.rollout: list[Step] = []
        self.drawn = np.zeros((arms, action_size))

    @torch.no_grad()
    def act(self, states: np.ndarray) -> np.ndarray:
        policy = self.actor.distribution(self.tensor(states))
        noise = self.rng.standard_normal(policy.loc.shape, np.float32)
        self.drawn = policy.loc.cpu().numpy() + policy.scale.cpu().numpy() * noise
        return self.drawn.clip(-1, 1)

    def step(self, step: Step) -> None:
        rewards = step.rewards * self.params.reward_scale
        # Probabilities belong to the action as it was drawn, before clipping.
        self.rollout.append(step._replace(actions=self.drawn, rewards=rewards))
        if len(self.rollout) == self.params.rollout_steps:
            self.learn(Step(*map(np.stack, zip(*self.rollout, strict=True))))
            self.rollout = []

    def learn(self, rollout: Step) -> None:
        p, usable = self.params, rollout.usable
        with torch.no_grad():
            values, next_values = self._values(rollout.states), self._values(rollout.next_states)
            gains = advantages(rollout, values, next_values, p.gamma, p.gae_lambda)[usable]
            returns = self.tensor(gains + values[usable])
            advantage = self.tensor((gains - gains.mean()) / (gains.std() + 1e-8))
            states, actions = (
                self.tensor(rollout.states[usable]),
                self.tensor(rollout.actions[usable]),
            )
            old_log_p = self.actor.distribution(states).log_prob(actions).sum(-1)
        batches = -(-len(states) // p.batch_size)
        for _ in range(p.epochs):
            for rows in np.array_split(self.rng.permutation(len(states)), batches):
                log_p = self.actor.distribution(states[rows]).log_prob(actions[rows]).sum(-1)
                loss = clipped_loss(log_p - old_log_p[rows], advantage[rows], p.clip_range)
                self.actor_losses.append(descend(self.actor_optimizer, loss, p.max_grad_norm))
                loss = mse_loss(self.critic(states[rows]), returns[rows])
                self.critic_losses.append(descend(self.critic_optimizer, loss, p.max_grad_norm))
        self.inputs.observe(states)  # only now: a rollout is drawn and judged by one policy

    def end_episode(self) -> None:
        if self.rollout:  # it goes on after the reset, but its advantages must not
            last = self.rollout[-1]
            self.rollout[-1] = last._replace(ended=np.ones_like(last.ended))

    def estimate(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return self._values(states) / self.params.reward_scale

    @torch.no_grad()
    def _values(self, states: np.ndarray) -> np.ndarray:
        return self.critic(self.tensor(states)).cpu().numpy()

    def parts(self) -> dict[str, Any]:
        names = "actor", "critic", "actor_optimizer", "critic_optimizer"
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        rollout = [[torch.tensor(column) for column in step] for step in self.rollout]
        return super().state_dict() | {"rollout": rollout}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.rollout = [Step(*(column.numpy() for column in step)) for step in state["rollout"]]
