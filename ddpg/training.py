"""The training loop. It yields one record an episode; charts and progress bars consume them."""

import math
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import islice

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from .agent import Agent
from .envs.episodes import PRACTICE_STEPS, TRAINING, Step, discounted, episode_seed, play
from .errors import UserError, note
from .learner import Learner
from .own.adapter import Adapter
from .own.edits import edits
from .own.loading import Named, as_named, resolve
from .own.unheard import heard
from .resolving import opened
from .runs.advice import Advisor
from .runs.origin import code_changes
from .runs.preparing import check_may_train, new_learner
from .runs.run import Run
from .runs.saving import Recorder
from .runs.scores import WINDOW, Episode, solved_at
from .settings.schedules import pace
from .settings.schema import Settings
from .support.machine import one_thread, without_denormals
from .support.seeding import seeded
from .variants import fast

PROBE_EVERY = 50  # steps between checks of the critic against what was earned
DIVERGED = (
    "Training diverged: a loss or a weight is no longer finite. The checkpoints hold the last good "
    "weights."
)
LOWER = "Start a new run with a lower actor_lr, critic_lr or reward_scale, or with scale_inputs on."


class Diverged(UserError):
    def __init__(self, message: str = f"{DIVERGED} {LOWER}") -> None:
        super().__init__(message)


def _diverged(learner: Learner) -> Diverged:
    if not isinstance(learner, Adapter):
        return Diverged()
    return Diverged(
        f"{DIVERGED} `ddpg check` may name the cause, or else lower its learning rates."
    )


def train(
    run: Run, episodes: int | None = None, learner: Named = None
) -> Generator[Episode, None, None]:
    """Train a new run, or continue an old one, up to `episodes` in all.

    `learner` is your own: a subclass of `Agent`, an agent in the course's shape, a function that
    builds one, or "FILE.py:Name".
    However it stops, the run's folder keeps the scores and weights of its whole episodes.
    """
    own = resolve(learner)
    check_may_train(run, own)
    run.extend(episodes)
    with opened(run.settings, own) as (settings, env, task):
        agent, facts, notes = new_learner(run, settings, task, own)
        run.settings, before = settings, run.about
        with run.claimed(), Recorder(run, agent, facts, as_named(learner)) as recorder:
            if run.history and (changes := code_changes(before, facts)):
                notes.append(_differs(run, changes))
            for text in notes:
                recorder.note(text)
            yield from _episodes(run, env, agent, recorder)


def _episodes(run: Run, env: VectorEnv, learner: Learner, recorder: Recorder) -> Iterator[Episode]:
    settings, advisor, before = (
        run.settings,
        Advisor(run, learner, recorder.again),
        len(run.history),
    )
    solved = solved_at(run.scores, run.target)
    while not (run.is_done or (solved and settings.trainer_params.stop_when_solved)):
        seen: list[Step] = []
        seed = episode_seed(settings.general_params.seed, TRAINING, len(run.history) + 1)
        with seeded(seed), _updating(learner, recorder):
            last = run.history[-1] if run.history else None
            episode = train_episode(env, learner, settings, last, seen)
        recorder.add(episode, np.concatenate([step.states for step in seen]))
        for kind, text in advisor.after(seen).items():
            recorder.advise(kind, text)
        solved = solved_at(run.scores[-WINDOW:], run.target)
        yield episode
    if len(run.history) == before:
        why = "It is done" if run.is_done else "It is solved"
        note(f"Nothing to train in {run.folder}. {why}, after {before} episodes.")


def _differs(run: Run, changes: list[str]) -> str:
    return f"From episode {len(run.history) + 1} on, the code differs: {', '.join(changes)}."


def _updating(learner: Learner, recorder: Recorder) -> AbstractContextManager[None]:
    """The learner's own update. With `fast_update`, a copy, while the code is the stock code."""
    run, in_force = recorder.run, heard(type(learner), edits())[0]
    if changes := [name for name, mark in in_force.items() if run.about["edits"].get(name) != mark]:
        recorder.record(edits=run.about["edits"] | in_force)  # replaced between two episodes
        recorder.note(_differs(run, changes))
    if not (isinstance(learner, Agent) and learner.params.fast_update):
        return nullcontext()
    if reason := fast.why_not(learner, in_force):
        recorder.note(f"Training by autograd, though fast_update is set: {reason}.")
        return nullcontext()
    return fast.standing_in(learner)


@one_thread()
@without_denormals()
@torch.enable_grad()  # an interrupt can cut `no_grad` short, which leaves gradients off
@np.errstate(over="ignore", invalid="ignore")  # reported as `Diverged`
def train_episode(
    env: VectorEnv,
    learner: Learner,
    settings: Settings,
    last: Episode | None = None,
    seen: list[Step] | None = None,
) -> Episode:
    """Play the episode after `last`, learning at every step. Some steps are added to `seen`."""
    number, last_score = (last.episode + 1, last.score) if last else (1, None)
    seconds, steps, played = (last.seconds, last.steps, 0) if last else (0.0, 0, 0)
    began = time.perf_counter()

    def act(states: np.ndarray) -> np.ndarray:
        actions = learner.act(states)
        if math.isnan(actions.sum()):
            raise _diverged(learner)
        return actions

    def begin(practice: int) -> int:
        seed = episode_seed(settings.general_params.seed, TRAINING, number, practice)
        learner.begin_episode(seed, pace(settings.trainer_params, number, last_score))
        return seed

    for practice in range(settings.trainer_params.practice_starts):
        for step in islice(play(env, act, begin(practice + 1)), PRACTICE_STEPS):
            learner.step(step)
            played += int(step.usable.sum())
        learner.end_episode()

    scores = np.zeros(env.num_envs)
    mean_rewards, estimates = [], []
    for t, step in enumerate(play(env, act, begin(0))):
        if t % PROBE_EVERY == 0:
            estimates.append(np.mean(learner.estimate(step.states, step.actions) * step.scored))
            if seen is not None:
                seen.append(step)
        learner.step(step)
        played += int(step.usable.sum())
        rewards = step.rewards * step.scored
        scores += rewards
        mean_rewards.append(rewards.sum() / len(rewards))
    learner.end_episode()

    weights = [*learner.actor.parameters(), *learner.critic.parameters()]
    losses = learner.critic_losses, learner.actor_losses
    if not (math.isfinite(sum(map(sum, losses))) and all(w.isfinite().all() for w in weights)):
        raise _diverged(learner)
    critic_loss, actor_loss = (float(np.mean(each)) if each else math.nan for each in losses)
    # Probes from the first half only: later returns are cut short by the time limit.
    returns = discounted(np.array(mean_rewards), learner.params.gamma)[::PROBE_EVERY]
    half = (len(returns) + 1) // 2
    return Episode(
        episode=number,
        score=float(scores.mean()),
        seconds=round(seconds + time.perf_counter() - began, 3),
        lowest=float(scores.min()),
        highest=float(scores.max()),
        critic_loss=critic_loss,
        actor_loss=actor_loss,
        estimate=float(np.mean(estimates[:half])),
        earned=float(np.mean(returns[:half])),
        steps=None if steps is None else steps + played,
    )
