"""PPO (Schulman et al., 2017): learn from a fresh rollout, without straying far from its policy."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from ..envs.episodes import Step
from ..envs.task import Task
from ..learner import Learner, adam, descend, traced
from ..networks import OUTPUT_BOUND, Actor, Critic, linear
from ..settings.schema import Settings
from ..support.sources import watch


class GaussianActor(Actor):
    """An actor with a second head, for the log of its spread. Called plainly, it gives the mean."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        _, widths, action_size, generator, *_ = args
        self.log_std = linear(widths[-1], action_size, generator, OUTPUT_BOUND)
        nn.init.constant_(self.log_std.bias, 0.3)  # at 0, the ReLU would start half dead

    def distribution(self, states: Tensor) -> torch.distributions.Normal:
        mean, features, _ = traced(self, states)
        spread = torch.exp(-torch.relu(self.log_std(features)))
        return torch.distributions.Normal(mean, spread, False)


class Value(Critic):
    """V(s): a critic whose action has no numbers."""

    def forward(self, states: Tensor, actions: Tensor | None = None) -> Tensor:
        return super().forward(states, states[..., :0])


class Sample(NamedTuple):
    """Steps of a rollout, a row each."""

    states: np.ndarray
    actions: np.ndarray
    log_p: np.ndarray  # of the action, under the policy that drew it
    advantages: np.ndarray
    returns: np.ndarray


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
    """A Gaussian policy, and a value network that judges its actions."""

    defaults: ClassVar[dict[str, Any]] = {"algorithm": "ppo"}
    actor: GaussianActor

    def __init__(self, settings: Settings, task: Task) -> None:
        super().__init__(settings, task)
        p = self.params
        self.actor = self.make_actor().to(self.device).eval()
        self.critic = self.make_critic().to(self.device).eval()
        self.actor_optimizer = adam(self.actor, p.actor_lr)
        self.critic_optimizer = adam(self.critic, p.critic_lr, p.weight_decay)
        self.rollout: list[Step] = []
        self.drawn = np.zeros((task.arms, task.action_size))

    def make_actor(self) -> GaussianActor:
        p, actions = self.params, self.task.action_size
        design = p.actor_layers, actions, self.generator, p.norm, p.activation
        return GaussianActor(self.inputs, *design)

    def make_critic(self) -> nn.Module:
        p = self.params
        return Value(self.inputs, p.critic_layers, 0, self.generator, p.norm, 0, p.activation)

    @torch.no_grad()
    def policy(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each action's mean and spread."""
        normal = self.actor.distribution(self.tensor(states))
        return normal.loc.cpu().numpy(), normal.scale.cpu().numpy()

    @torch.no_grad()
    def values(self, states: np.ndarray) -> np.ndarray:
        return self.critic(self.tensor(states)).cpu().numpy()

    def act(self, states: np.ndarray) -> np.ndarray:
        mean, spread = self.policy(states)
        self.drawn = mean + spread * self.rng.standard_normal(mean.shape, np.float32)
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
        values, next_values = self.values(rollout.states), self.values(rollout.next_states)
        gains = advantages(rollout, values, next_values, p.gamma, p.gae_lambda)[usable]
        states, actions = rollout.states[usable], rollout.actions[usable]
        with torch.no_grad():
            log_p = self.log_p(self.tensor(states), self.tensor(actions)).cpu().numpy()
        standardised = (gains - gains.mean()) / (gains.std() + 1e-8)
        parts = states, actions, log_p, standardised, gains + values[usable]
        columns = [np.asarray(part, np.float32) for part in parts]
        batches = -(-len(states) // p.batch_size)
        for _ in range(p.epochs):
            for rows in np.array_split(self.rng.permutation(len(states)), batches):
                self.improve(Sample(*(column.take(rows, axis=0) for column in columns)))
        # Only now: a rollout is drawn and judged by one policy.
        self.inputs.observe(self.tensor(states))

    def log_p(self, states: Tensor, actions: Tensor) -> Tensor:
        return self.actor.distribution(states).log_prob(actions).sum(-1)

    def improve(self, sample: Sample) -> None:
        """One step for the policy, and one for the values."""
        p = self.params
        states, actions, old_log_p, advantage, returns = map(self.tensor, sample)
        loss = clipped_loss(self.log_p(states, actions) - old_log_p, advantage, p.clip_range)
        self.actor_losses.append(descend(self.actor_optimizer, loss, p.max_grad_norm))
        loss = mse_loss(self.critic(states), returns)
        self.critic_losses.append(descend(self.critic_optimizer, loss, p.max_grad_norm))

    def end_episode(self) -> None:
        if self.rollout:  # it goes on after the reset, but its advantages must not
            last = self.rollout[-1]
            self.rollout[-1] = last._replace(ended=np.ones_like(last.ended))

    def value(self, states: Tensor, actions: Tensor) -> Tensor:
        return self.critic(states)


watch(__name__)
