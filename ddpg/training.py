"""The training loop. It yields one record an episode; charts and progress bars consume them."""

import math
import time
from collections.abc import Generator
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import islice

import numpy as np
from gymnasium.vector import VectorEnv

from .agent import Agent
from .envs import make_env, task_of
from .envs.episodes import TRAINING, Step, episode_seed, play
from .errors import UserError, note
from .learner import Learner
from .runs.advice import Advisor
from .runs.preparing import prepare, settle
from .runs.run import Run
from .runs.saving import Recorder
from .runs.scores import WINDOW, Episode, solved_at
from .settings.schedules import pace
from .settings.schema import Settings
from .support.machine import one_thread
from .support.seeding import seeded
from .variants.edits import Edits
from .variants.fast.update import by_hand
from .variants.own import Named, resolve
from .variants.ppo import PPO
from .variants.table import why_autograd
from .variants.unused import asked_in_vain, unused_keys

PRACTICE_STEPS = 30
PROBE_EVERY = 50  # steps between checks of the critic against what was earned
DIVERGED = (
    "Training diverged: a loss or a weight is no longer finite. The checkpoints hold the last good "
    "weights. Start a new run with a lower actor_lr, critic_lr or reward_scale, or with "
    "scale_inputs on."
)


class Diverged(UserError):
    def __init__(self, message: str = DIVERGED) -> None:
        super().__init__(message)


def train(
    run: Run, episodes: int | None = None, learner: Named = None
) -> Generator[Episode, None, None]:
    """Train a new run, or continue an old one, up to `episodes` in all.

    `learner` is your own: a subclass of `Agent`, or "FILE.py:Class".
    However it stops, the run's folder keeps the scores and weights of its whole episodes.
    """
    own, edits = resolve(learner), Edits()
    settle(run, episodes, own)
    with closing(make_env(run.settings)) as env:
        agent, facts, notes = prepare(run, task_of(env, run.settings), own, edits())
        with run.claimed(), Recorder(run, agent, facts) as recorder:
            for text in notes:
                recorder.note(text)
            settings, advisor, first = run.settings, Advisor(run, agent), len(run.history) + 1
            solved = solved_at(run.scores, run.target)
            for number in range(first, settings.general_params.episodes + 1):
                if solved and settings.trainer_params.stop_when_solved:
                    break
                seen: list[Step] = []
                seconds = run.history[-1].seconds if run.history else 0.0
                seed = episode_seed(settings.general_params.seed, TRAINING, number)
                with recorder.learning():
                    with seeded(seed), _updating(agent, recorder, edits()):
                        episode = train_episode(env, agent, settings, number, seconds, seen)
                    recorder.add(episode, np.concatenate([step.states for step in seen]))
                _comment(recorder, advisor, seen)
                solved = solved_at(run.scores[-WINDOW:], run.target)
                yield episode
            if len(run.history) < first:
                why = "It is solved" if first <= settings.general_params.episodes else "It is done"
                note(f"Nothing to train in {run.folder}. {why}, after {first - 1} episodes.")


def _updating(
    learner: Learner, recorder: Recorder, edits: dict[str, str]
) -> AbstractContextManager[None]:
    """The hand-derived update, for as long as the code that it stands for is the stock code."""
    recorded = recorder.run.about["edits"]
    if edits.items() - recorded.items():
        recorder.record(edits=recorded | edits)
    if not (isinstance(learner, Agent | PPO) and learner.params.fast_update):
        return nullcontext()
    if reason := why_autograd(learner, edits):
        recorder.note(f"Training by autograd, not the faster hand-derived update: {reason}.")
        return nullcontext()
    return by_hand(learner)


def _comment(recorder: Recorder, advisor: Advisor, seen: list[Step]) -> None:
    """After an episode: which settings turn out to have no effect, and why it may be stuck."""
    run = recorder.run
    if "unused" not in run.about and not math.isnan(run.history[-1].actor_loss):
        unused = unused_keys(recorder.learner, run.settings)
        recorder.record(unused=sorted(unused))
        if idle := asked_in_vain(run.settings, unused):
            recorder.note(f"These settings have no effect on this run: {', '.join(idle)}.")
    for kind, text in advisor.after(seen).items():
        recorder.advise(kind, text)


@one_thread()
@np.errstate(over="ignore", invalid="ignore")  # reported as `Diverged`
def train_episode(
    env: VectorEnv,
    learner: Learner,
    settings: Settings,
    number: int,
    seconds_before: float = 0.0,
    seen: list[Step] | None = None,
) -> Episode:
    """Play one episode, learning at every step. Some of its steps are added to `seen`."""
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
            if seen is not None:
                seen.append(step)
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
