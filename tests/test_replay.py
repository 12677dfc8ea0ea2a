"""Recordings, animations and the critic's view, without a browser."""

import base64
import gzip
import io

import numpy as np
import pytest
from helpers import ROOT, SHIPPED
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageColor, ImageSequence

from ddpg_lab import UserError, evaluate
from ddpg_lab.show.replay import Replay, critic
from ddpg_lab.show.replay.animation import ARM_SIZE, HEADER
from ddpg_lab.show.replay.page import packed
from unity_reacher.drawing import scene

UNTRAINED = ROOT / "tests" / "format_1" / "default" / "snapshots" / "untrained.pth"


@pytest.fixture(scope="module")
def replay():
    return Replay(SHIPPED)


def frames_of(content):
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(content)))
    return [np.asarray(frame.convert("RGB"), int) for frame in frames]


def test_a_replay_is_the_episode_that_a_test_scores(replay):
    points, rewards = replay.recordings[""]
    assert points.shape == (1002, 20, 3, 3)
    assert rewards.sum(0).mean() == pytest.approx(evaluate(SHIPPED, arms=20).score)


def test_a_page_of_twenty_arms_is_small_and_credits_its_library(replay):
    page = replay.page()
    assert len(page.encode()) < 1_500_000
    assert "three.js authors" in page


@given(arrays(float, (7, 3), elements=st.floats(-1e6, 1e6)), st.sampled_from([1e-4, 0.01]))
def test_packing_loses_at_most_half_a_unit(rows, unit):
    stored = packed(rows, unit)
    changes = np.frombuffer(gzip.decompress(base64.b64decode(stored["changes"])), "<i2")
    back = changes.reshape(7, 3).cumsum(0, dtype="i2") * stored["unit"]
    assert np.abs(back - rows).max() <= 0.501 * stored["unit"]
    assert stored["unit"] == unit or np.abs(rows).max() > 32_000 * unit


def test_the_picture_has_depth_light_and_shadow():
    stage = scene.stage_for((300, 300))

    def colour_at(point, hand, goal, lit=False):
        pose = np.array([[[(0, -7, 0), hand, goal]]], float)
        column, row, _ = stage.camera.project(np.array(point, float)).round().astype(int)
        return np.asarray(stage.draw(pose, [lit], 5.0), int)[row, column]

    hand, away = np.array([6.0, -7, 0]), (-8, -1, 0)
    red, _, blue = bare = colour_at(hand, hand, away)
    assert blue > 2 * red
    lit_side, dark_side = (
        colour_at(hand + d, hand, away) for d in ([-0.4, 0.5, 0], [0.5, -0.6, 0])
    )
    assert lit_side.sum() > 1.5 * dark_side.sum()

    sight = (stage.camera.eye - hand) / np.linalg.norm(stage.camera.eye - hand)
    assert (colour_at(hand, hand, hand - 5 * sight, lit=True) == bare).all()  # the hand hides it
    through = colour_at(hand, hand, hand + 5 * sight, lit=True)
    assert through[1] > bare[1] + 10
    assert through[2] > through[1]  # and the hand shows through

    shadow = hand - (hand[1] - scene.SHAPE.floor) * stage.sun / stage.sun[1]
    assert colour_at(shadow, hand, away).sum() < 0.7 * colour_at(shadow, (0, -7, -6), away).sum()


@pytest.mark.parametrize("kind", ["gif", "png"])
def test_an_animation_decodes_to_the_scene_in_real_time(kind):
    replay = Replay(SHIPPED, arms=1)
    content = replay.animation(kind, steps=30)
    frames = frames_of(content)
    assert len(frames) == 60
    assert Image.open(io.BytesIO(content)).info["duration"] == 40
    points, rewards = replay.recordings[""]
    assert rewards[29, 0] > 0
    drawn = scene.stage_for(ARM_SIZE).draw(points[6:30], [True], 5.0)
    error = np.abs(frames[58][HEADER : HEADER + ARM_SIZE[1]] - np.asarray(drawn))[20:]
    assert error.mean() < 2
    assert (error > 50).mean() < 0.001  # nothing is left over from earlier frames


def test_the_goal_is_lit_only_for_the_actor_that_it_pays():
    both = Replay({"trained": SHIPPED, "untrained": UNTRAINED}, arms=2)
    first, *_, last = frames_of(both.animation("png", steps=40))
    lit = np.array(ImageColor.getrgb(scene.LOOK["lit"]))

    def green(picture):
        return ((picture[..., 1] > picture[..., 2] + 15) & (picture[..., 0] < lit[0] + 20)).sum()

    left, right = np.array_split(last, 2, axis=1)
    assert green(left) > 500
    assert green(right) == green(first) == 0


def test_the_command_says_how_much_an_animation_shows(shell):
    code, out, _ = shell("replay", SHIPPED, "--out", "a.gif", "--steps", 4, "--arms", 22)
    assert code == 0
    assert "4 of the episode's 1,001 steps, on 20 of the 22 arms" in out
    assert Image.open("a.gif").n_frames == 8


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--out", "a.mp4"], "must end in .html, .gif, .png"),
        (["--out", "a.html", "--steps", 5], "not for a page"),
        (["--out", "a.gif", "--steps", 0], "steps must be 1 or more"),
        (["--out", "a.gif", "--arms", 101], "up to 100 arms"),
        (["--out", "a.gif", "--gym-id", "Pendulum-v1"], "is for another task"),
    ],
)
def test_the_command_refuses_what_it_cannot_show(shell, tmp_path, flags, words):
    code, _, error = shell("replay", SHIPPED, *flags)
    assert code == 1
    assert words in error
    assert not list(tmp_path.iterdir())


def test_a_budget_for_training_is_no_animations_length(shell, tmp_path):
    (tmp_path / "long.json").write_text('{"general_params": {"steps": 3}}')
    flags = "replay", SHIPPED, "--out", "a.gif", "--arms", 1
    assert "It shows 2 of" in shell(*flags, "--settings", "long.json", "--steps", 2)[1]
    assert "put it after replay" in shell("--steps", 2, *flags)[2]


def test_too_many_actors_are_refused():
    with pytest.raises(UserError, match="1 to 12 actors"):
        Replay(dict.fromkeys("abcdefghijklm", SHIPPED))


class Bowl:
    """Q is highest where the torques equal the state's first four numbers."""

    takes_actions, gamma = True, 0.5

    def __call__(self, states, actions):
        return -np.square(actions - states[:, :4]).sum(1)


def test_the_maps_and_slopes_of_a_known_critic():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, (40, 33)), rng.uniform(-1, 1, (40, 4))
    view = critic.consult(Bowl(), states, actions, np.ones(40), gamma=0.9)
    np.testing.assert_allclose(view.slopes, 2 * (states[:, :4] - actions), atol=1e-4)
    np.testing.assert_allclose(view.earned[[0, -2, -1]], [2, 1.5, 1])  # by the critic's own gamma
    torques = np.linspace(-1, 1, critic.GRID)
    for step in range(40):
        for link in range(2):
            row, column = divmod(view.maps[step, link].argmax(), critic.GRID)
            best = states[step, 2 * link : 2 * link + 2]
            np.testing.assert_allclose(torques[[column, row]], best, atol=0.126)
    corner = Bowl()(states, np.column_stack([actions[:, :2], np.ones(40), -np.ones(40)]))
    np.testing.assert_allclose(view.maps[:, 1, 0, -1], corner, atol=1e-5)
