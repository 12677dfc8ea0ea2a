"""Small tools that several test files share."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from ddpg import Run, load_settings, train
from ddpg.envs.episodes import Step

ROOT = Path(__file__).parent.parent
SHIPPED = ROOT / "checkpoint_actor.pth"
TINY = {"actor_layers": [8], "critic_layers": [8, 8], "batch_size": 16, "updates_per_step": 0.05}


def tiny(**changes):
    return load_settings(**TINY | {"arms": 2, "episodes": 3, "buffer_size": 3000} | changes)


def trained(out, **changes):
    run = Run.new(tiny(out=out, **changes))
    list(train(run))
    return run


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
