"""The training loop. It yields one record an episode; charts and progress bars consume them."""

import math
import time
from collections.abc import Generator
from contextlib import closing
from itertools import islice

import numpy as np
from gymnasium.vector import VectorEnv

from .agent import Agent
from .envs import make_env, sizes
from .envs.episodes import TRAINING, episode_seed, play
from .errors import UserError
from .learner import Learner, Pace
from .runs.run import Run
from .runs.saving import Recorder
from .runs.scores import WINDOW, Episode, solved_at
from .settings.schema import Settings, TrainerParams
from .support.machine import check_device, check_memory, one_thread
from .variants.fast import update as fast
from .variants.ppo import PPO

PRACTICE_STEPS = 30
PROBE_EVERY = 50  # steps between checks of the critic against what was earned


class Diverged(UserError):
    def __init__(self) -> None:
        super().__init__(
            "Training diverged: a loss or a weight is no longer finite. The checkpoints hold the "
            "last good weights. Start a new run with a lower actor_lr, critic_lr or reward_scale, "
            "or with scale_inputs on."
        )


def train(run: Run, episodes: int | None = None) -> Generator[Episode, None, None]:
    """Train a new run, or continue an old one, up to `episodes` in all.

    However it stops, the run's folder keeps the scores and weights of its whole episodes.
    """
    settings = run.settings
    check_device(settings.general_params.device)
    with closing(make_env(settings)) as env:
        learner = make_learner(settings, env)
        with run.claimed(env.num_envs), Recorder(run, learner, episodes) as recorder:
            params = settings.trainer_params
            solved = solved_at(run.scores, params.solved_score)
            for number in range(len(run.history) + 1, run.settings.general_params.episodes + 1):
                if solved and params.stop_when_solved:
                    break
                with recorder.learning():
                    seconds = run.history[-1].seconds if run.history else 0.0
                    episode = train_episode(env, learner, settings, number, seconds)
                    recorder.add(episode)
                latest = [past.score for past in run.history[-WINDOW:]]
                solved = solved_at(latest, params.solved_score)
                yield episode


def make_learner(settings: Settings, env: VectorEnv) -> Learner:
    params, general = settings.agent_params, settings.general_params
    if params.mirror and sizes(env) != (33, 4):
        raise UserError("mirror knows only the Reacher's symmetry: set it to false for this task")
    check_memory(settings, *sizes(env), env.num_envs)
    kind: type[Agent | PPO] = fast.FastAgent if fast.supports(params, general.device) else Agent
    if params.algorithm == "ppo":
        kind = PPO
    return kind(params, *sizes(env), env.num_envs, general.seed, general.device)


def pace(params: TrainerParams, number: int) -> Pace:
    """The schedules at an episode. They ignore the run's length, so a run can be extended."""
    late = number > params.late_after
    return Pace(
        lr_scale=max(params.lr_decay ** (number - 1), params.lr_floor),
        noise_scale=max(params.noise_decay ** (number - 1), params.noise_floor),
        updates_per_step=params.updates_per_step * (params.late_updates if late else 1),
    )


@one_thread()
@np.errstate(over="ignore", invalid="ignore")  # reported as `Diverged`
def train_episode(
    env: VectorEnv, learner: Learner, settings: Settings, number: int, seconds_before: float = 0.0
) -> Episode:
    """Play one episode, learning at every step."""
    began = time.perf_counter()

    def act(states: np.ndarray) -> np.ndarray:
        actions = learner.act(states)
        if math.isnan(actions.sum()):
            raise Diverged
        return actions

    def begin(practice: int) -> int:
        seed = episode_seed(settings.general_params.seed, TRAINING, number, practice)
        learner.begin_episode(seed, pace(settings.trainer_params, number))
        return seed

    for practice in range(settings.trainer_params.practice_starts):
        for step in islice(play(env, act, begin(practice + 1)), PRACTICE_STEPS):
            learner.step(step)
        learner.end_episode()

    scores = np.zeros(env.num_envs)
    mean_rewards, estimates = [], []
    for t, step in enumerate(play(env, act, begin(0))):
        if t % PROBE_EVERY == 0:
            estimates.append(np.mean(learner.estimate(step.states, step.actions) * step.scored))
        learner.step(step)
        rewards = step.rewards * step.scored
        scores += rewards
        mean_rewards.append(rewards.sum() / len(rewards))
    learner.end_episode()

    weights = [*learner.actor.parameters(), *learner.critic.parameters()]
    losses = learner.critic_losses, learner.actor_losses
    if not (math.isfinite(sum(map(sum, losses))) and all(w.isfinite().all() for w in weights)):
        raise Diverged
    critic_loss, actor_loss = (float(np.mean(each)) if each else math.nan for each in losses)
    # Probes from the first half only: later returns are cut short by the time limit.
    returns = discounted(mean_rewards, settings.agent_params.gamma)[::PROBE_EVERY]
    half = (len(returns) + 1) // 2
    return Episode(
        episode=number,
        score=float(scores.mean()),
        seconds=round(seconds_before + time.perf_counter() - began, 3),
        lowest=float(scores.min()),
        highest=float(scores.max()),
        critic_loss=critic_loss,
        actor_loss=actor_loss,
        estimate=float(np.mean(estimates[:half])),
        earned=float(np.mean(returns[:half])),
    )


def discounted(rewards: list[float], gamma: float) -> list[float]:
    """The discounted return from each step on."""
    returns = list(rewards)
    for t in reversed(range(len(returns) - 1)):
        returns[t] += gamma * returns[t + 1]
    return returns
