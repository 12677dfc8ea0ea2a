"""Small tools that several test files share."""

import shutil
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ddpg import Run, load_settings, make_env, train
from ddpg.envs.episodes import Step, play
from ddpg.evaluation import random_policy
from ddpg.own.loading import resolve
from ddpg.resolving import opened
from ddpg.settings.schedules import Pace
from ddpg.variants.table import make_learner

ROOT = Path(__file__).parent.parent
SHIPPED = ROOT / "checkpoint_actor.pth"
TINY = {"actor_layers": [8], "critic_layers": [8, 8], "batch_size": 16, "updates_per_step": 0.05}


def tiny(**changes):
    return load_settings(**TINY | {"arms": 2, "episodes": 3, "buffer_size": 3000} | changes)


def trained(out, learner=None, **changes):
    run = Run.new(tiny(out=out, **changes))
    list(train(run, learner=learner))
    return run


def outcome(run):
    """All that a run learned, without its clock."""
    weights = [
        torch.load(run.folder / f"{kind}_{network}.pth", weights_only=True)
        for kind in ("checkpoint", "best")
        for network in ("actor", "critic")
    ]
    rows = [repr(episode._replace(seconds=0)) for episode in Run(run.folder).history]
    return rows, [tensor.tolist() for state in weights for tensor in state.values()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def learner_for(settings, learner=None):
    own = resolve(learner)
    with opened(settings, own) as (settings, _, task):
        return make_learner(settings, task, own)


def filled(learner=None, **changes):
    """An agent whose buffer holds real steps, and which has not learned yet."""
    agent = learner_for(load_settings(**{"buffer_size": 5000} | changes), learner)
    agent.begin_episode(0, Pace(updates_per_step=0))
    for step in islice(play(make_env(load_settings(goal_size=12)), random_policy(4), 0), 60):
        agent.step(step)
    return agent


def learn(agent, times=1):
    for _ in range(times):
        agent.learn(agent.buffer.sample(agent.params.batch_size))


def python(*args, **options):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def make_step(state, reward=1.0, terminated=False, ended=False, usable=True, arms=1):
    """A step from `state` to `state + 1`, with one number in a state and one in an action."""
    states = np.full((arms, 1), state, np.float32)
    flags = [np.full(arms, f) for f in (terminated, np.logical_or(ended, terminated), usable, True)]
    return Step(states, 0 * states, np.full(arms, reward), states + 1, *flags)


def copy_project(folder):
    """The files that a clone would have, as they are now."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder
