"""Replays of other tasks, in their own frames."""

import io
import os
import sys
from importlib.util import find_spec

import gymnasium
import numpy as np
import pytest
from conftest import lacking
from helpers import trained
from PIL import Image, ImageSequence

from ddpg_lab import UserError, evaluate
from ddpg_lab.show import widgets
from ddpg_lab.show.replay import Replay

pytestmark = pytest.mark.slow


def needs(package):
    if not find_spec(package):
        lacking(f"{package} is not installed")


def frames_of(content):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(content)))
    return [np.asarray(frame.convert("RGB"), int) for frame in frames]


@pytest.fixture
def lamp(tmp_path):
    """Makes a run of a task that is defined here, as it might be in a notebook's cell."""

    class Lamp(gymnasium.Env):
        """It grows redder by 20 at each step, and pays a random number."""

        observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

        def __init__(self, render_mode=None, fault=None):
            self.render_mode, self.fault = render_mode, fault

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.red = 0
            return np.zeros(1, "f"), {}

        def step(self, action):
            self.red += 20
            rng = np.random.default_rng() if self.fault == "unseeded" else self.np_random
            return np.zeros(1, "f"), rng.random() + float(action[0]), False, False, {}

        def render(self):
            if self.fault == "crash":
                os._exit(1)
            if self.fault == "missing":
                raise gymnasium.error.DependencyNotInstalled("crayons are not installed")
            return np.full((30, 40, 3), (self.red, 0, 0), np.uint8)

    def make(fault=None):
        Lamp.metadata = {"render_modes": ["rgb_array"] * (fault != "blind"), "render_fps": 100}
        gymnasium.register("Lamp-v0", Lamp, max_episode_steps=10, kwargs={"fault": fault})
        return trained(tmp_path / "run", gym_id="Lamp-v0", episodes=1)

    yield make
    del gymnasium.registry["Lamp-v0"]


def test_the_frames_are_the_tasks_own_in_real_time_and_the_score_is_the_tests(lamp):
    run = lamp()
    replay = Replay(run)
    content = replay.animation("png")
    reds = [frame[150, 200, 0] for frame in frames_of(content)]
    assert reds == pytest.approx([0, 60, 120, 180, 200], abs=2)  # 100 steps a second: every third
    assert Image.open(io.BytesIO(content)).info["duration"] == 30
    assert replay.recordings[""].score == pytest.approx(evaluate(run, arms=replay.arms).score)
    assert len(frames_of(replay.animation("gif", steps=3))) == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("blind", "no render mode 'rgb_array'"),
        ("missing", "cannot be drawn here.*crayons are not installed"),
        ("crash", "cannot be drawn here.*crashed"),
        ("unseeded", "plays differently each time"),
    ],
)
def test_a_task_that_cannot_be_filmed_says_why(lamp, fault, words):
    run = lamp(fault)
    with pytest.raises(UserError, match=words):
        Replay(run).animation()


def test_a_pendulum_from_the_command_and_in_the_notebook(shell):
    needs("pygame")
    run = trained("run", gym_id="Pendulum-v1", episodes=1)
    code, said, _ = shell("replay", "run", "--out", "a.gif", "--steps", 12)
    assert code == 0
    assert "12 of the episode's 200 steps" in said
    first, *_, last = frames = frames_of(run.folder.with_name("a.gif").read_bytes())
    rod = [(frame[..., 0] > 180) & (frame[..., 1] < 100) for frame in (first, last)]
    assert len(frames) == 13
    assert rod[0].sum() > 500
    assert (rod[0] != rod[1]).sum() > 100

    chooser = widgets.replay_controls(run)
    assert chooser.result.value.startswith('<img src="data:image/webp')
    assert "Actor: run run. Noise-free. Environment: Gymnasium Pendulum-v1" in chooser.result.value
    assert chooser.goal_row.layout.display == "none"


def test_mujoco_draws_with_no_display_or_says_what_it_needs(shell, tmp_path, monkeypatch):
    needs("mujoco")
    if sys.platform != "linux":
        pytest.skip("elsewhere MuJoCo draws through the desktop")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.delenv(name, raising=False)
    trained("run", gym_id="Reacher-v5", episodes=1)
    command = "replay", "run", "--out", "a.png", "--steps", 4
    assert shell(*command)[0] == 0
    assert frames_of((tmp_path / "a.png").read_bytes())[0][50:400].std() > 20

    monkeypatch.setenv("MUJOCO_GL", "glfw")
    code, _, error = shell(*command)
    assert code == 1
    assert "needs a display, EGL or OSMesa" in error
