"""PPO (Schulman et al., 2017): learn from a fresh rollout, without straying far from its policy."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss
from torch.optim import Adam

from ddpg.agent import Sizes

from ..envs.episodes import Step
from ..envs.task import TRAITS
from ..errors import UserError
from ..learner import descend
from ..networks import Design, GaussianActor, Value
from ..settings.loading import load_settings
from .params import params_for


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


class PPO:
    """A Gaussian policy, and a value network that judges its actions."""

    defaults: ClassVar[dict[str, Any]] = {"algorithm": "ppo"}

    def __init__(
        self, state_size: int, action_size: int, arms: int, seed: int = 0, params: Any = None
    ) -> None:
        """Without `params`, it has those of the preset for the Reacher."""
        self.params = p = params or params_for(load_settings(algorithm="ppo"), TRAITS["reacher"])
        self.task, self.device = Sizes(state_size, action_size, arms), p.device
        self.generator, self.rng = torch.Generator().manual_seed(seed), np.random.default_rng(seed)
        self.design = Design.of(p, state_size)
        self.actor = self.make_actor().to(self.device).eval()
        self.critic = self.make_critic().to(self.device).eval()
        self.actor_optimizer = Adam(self.actor.parameters(), p.actor_lr, fused=True)
        self.critic_optimizer = Adam(
            self.critic.parameters(), p.critic_lr, weight_decay=p.weight_decay, fused=True
        )
        self.rollout: list[Step] = []
        self.drawn = np.zeros((arms, action_size))

    def make_actor(self) -> GaussianActor:
        return GaussianActor(*self.task[:2], self.params.actor_layers, self.generator, self.design)

    def make_critic(self) -> nn.Module:
        return Value(self.task.state_size, self.params.critic_layers, self.generator, self.design)

    def reset(self, seed: int | None = None, noise_scale: float = 1.0) -> None:
        """It explores by its policy's own spread, so it has no use for `noise_scale`."""
        if seed is not None:
            self.rng = np.random.default_rng([seed, 1])
        if self.rollout:  # it goes on after the reset, but its advantages must not
            last = self.rollout[-1]
            self.rollout[-1] = last._replace(ended=np.ones_like(last.ended))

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

    def step(
        self,
        states: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        next_states: np.ndarray,
        terminated: np.ndarray,
        ended: np.ndarray | None = None,
        usable: np.ndarray | None = None,
    ) -> None:
        """A row for each arm. The last two are a `Step`'s, for arms that end at different times."""
        if len(states) != len(self.drawn):
            raise UserError("PPO learns only from the steps that it played: leave the mirrors out")
        usable = np.ones_like(terminated) if usable is None else usable
        flags = terminated, terminated if ended is None else ended, usable, usable
        # Probabilities belong to the action as it was drawn, before clipping.
        scaled = rewards * self.params.reward_scale
        self.rollout.append(Step(states, self.drawn, scaled, next_states, *flags))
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
        self.actor.inputs.observe(self.tensor(states))

    def log_p(self, states: Tensor, actions: Tensor) -> Tensor:
        return self.actor.distribution(states).log_prob(actions).sum(-1)

    def improve(self, sample: Sample) -> None:
        """One step for the policy, and one for the values."""
        p = self.params
        states, actions, old_log_p, advantage, returns = map(self.tensor, sample)
        loss = clipped_loss(self.log_p(states, actions) - old_log_p, advantage, p.clip_range)
        descend(self.actor_optimizer, loss, p.max_grad_norm)
        loss = mse_loss(self.critic(states), returns)
        descend(self.critic_optimizer, loss, p.max_grad_norm)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)
