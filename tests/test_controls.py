"""The notebook's controls, driven from the kernel's side."""

import html
import shutil

import pytest
import torch
from helpers import SHIPPED

from ddpg import load_settings
from ddpg.show.replay import controls


@pytest.fixture
def chooser():
    return controls.replay_controls({"shipped": SHIPPED, "same": SHIPPED}, load_settings(arms=1))


def shown(chooser):
    return html.unescape(chooser.player.value)


def test_what_plays_is_named_and_the_other_control_is_blank(chooser):
    chooser.file.value = str(SHIPPED)
    assert chooser.choice.value is None
    assert f"<title>Replay: {SHIPPED}</title>" in shown(chooser)
    chooser.choice.value = "same"
    assert chooser.file.value == ""
    assert "<title>Replay: same</title>" in shown(chooser)


def test_a_missing_file_gets_a_message_and_enter_tries_again(chooser, tmp_path):
    for path in ("~Downloads/a.pth", tmp_path / "a.pth"):
        chooser.file.value = str(path)
        assert 'role="alert"' in shown(chooser)
        assert str(path) in shown(chooser)
    shutil.copy(SHIPPED, path)
    chooser.file._handle_custom_msg({"event": "submit"}, [])
    assert "<iframe" in shown(chooser)


@pytest.mark.slow
def test_each_file_is_read_afresh(chooser, tmp_path):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(33, 8), torch.nn.Tanh(), torch.nn.Linear(8, 4))
    torch.save(layers.state_dict(), tmp_path / "theirs.pth")
    chooser.file.value = str(tmp_path / "theirs.pth")
    activation = chooser.readings["activation"]
    before = shown(chooser)
    activation.value = "elu"
    assert shown(chooser) != before
    chooser.file.value = str(SHIPPED)
    assert activation.value is None


def test_there_is_a_sign_of_work_and_advice_in_place_of_dead_widgets(chooser):
    signs = []
    chooser.status.observe(lambda change: signs.append(change.new), "value")
    chooser.sliders["goal_size"].value = 2
    assert ["Playing" in sign for sign in signs] == [True, False]
    assert "goal size 2, speed 1" in shown(chooser)
    assert chooser._repr_mimebundle_()["text/plain"].startswith("Run this cell")


def test_a_task_that_cannot_be_drawn_gets_a_line_and_stops_no_cell(capsys):
    settings = load_settings(gym_id="Pendulum-v1", arms=1)
    for cell in (controls.side_by_side, controls.critic_view, controls.playground):
        cell({"shipped": SHIPPED}, settings)
        assert "not Gymnasium Pendulum-v1" in capsys.readouterr().out
