"""An edit to the lesson changes what trains, and what is saved is what trained."""

import ast
import shutil

import numpy as np
import pytest
import torch
from helpers import ROOT, SHIPPED, outcome, python, trained
from torch import nn

import ddpg.agent
from ddpg import Run, UserError, load_actor, train
from ddpg.agent import Agent
from ddpg.buffer import ReplayBuffer
from ddpg.networks import Actor
from ddpg.noise import OUNoise
from ddpg.runs.weights import load_critic
from ddpg.variants import fingerprints
from ddpg.variants.edits import Edits

LESSON = [ROOT / "ddpg" / f"{name}.py" for name in ("networks", "noise", "buffer", "agent")]
STATES = np.random.default_rng(0).normal(size=(5, 33)).astype(np.float32)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("stock"), episodes=2, fast_update=False)


@pytest.mark.parametrize("algorithm", ["ddpg", "ppo"])
def test_the_shipped_code_is_the_stock_code(tmp_path, capsys, monkeypatch, algorithm):
    assert Edits()() == {}, "if the fast update still agrees, run: python -m tools.stock"
    monkeypatch.setattr(torch.Tensor, "backward", None)  # autograd is never asked
    usual = {"updates_per_step": 1, "buffer_size": 400_000} if algorithm == "ppo" else {}
    trained(tmp_path, episodes=1, algorithm=algorithm, **usual)
    assert capsys.readouterr().err == ""


def test_the_lesson_is_short_and_has_no_branch_for_an_option():
    assert sum(len(path.read_text().splitlines()) for path in LESSON) <= 350
    nodes = [node for path in LESSON for node in ast.walk(ast.parse(path.read_text()))]
    tests = [ast.unparse(node.test) for node in nodes if isinstance(node, ast.If | ast.IfExp)]
    assert sorted(tests) == ["kept > 0", "ready", "self.updates % self.params.actor_every == 0"]


def test_comments_and_layout_are_no_edit():
    marks = map(
        fingerprints.of_source, [b"x = f(1)", b'"""A."""\r\nx = f(\r\n 1,)  # b', b"x = f(2)"]
    )
    plain, laid_out, other = marks
    assert plain == laid_out != other


def absolute_error(self, batch):
    return self.td_error(batch).abs().mean()


@pytest.mark.parametrize(
    ("owner", "name", "new"),
    [
        (Agent, "critic_loss", absolute_error),
        (Agent, "soft_update", lambda self: None),
        (Actor, "forward", lambda self, s: torch.tanh(self.fc2(self.fc1(s).sin()))),
        (OUNoise, "sample", lambda self: np.ones(self.shape)),
        (ReplayBuffer, "choose", lambda self, size: np.arange(size)),
        (ddpg.agent, "adam", lambda net, lr, decay=0: torch.optim.SGD(net.parameters(), lr)),
    ],
)
@pytest.mark.slow
def test_what_is_replaced_in_memory_trains(tmp_path, stock, monkeypatch, capsys, owner, name, new):
    monkeypatch.setattr(owner, name, new)
    run = trained(tmp_path, episodes=2)
    (line,) = capsys.readouterr().err.splitlines()
    assert "by autograd" in line
    assert name in line
    assert outcome(run)[1] != outcome(stock)[1]


@pytest.mark.slow
def test_an_edit_to_ppo_trains(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("ddpg.variants.ppo.clipped_loss", lambda ratio, *_: 0 * ratio.sum() + 7)
    run = trained(tmp_path, episodes=1, algorithm="ppo", batch_size=500)
    assert "by autograd" in capsys.readouterr().err
    assert run.history[0].actor_loss == 7


def test_an_edit_that_acts_only_late_counts(tmp_path, stock, monkeypatch):
    usual = Agent.critic_loss

    def late(self, batch):
        return absolute_error(self, batch) if self.steps > 1500 else usual(self, batch)

    monkeypatch.setattr(Agent, "critic_loss", late)
    edited, before = outcome(trained(tmp_path, episodes=2))[0], outcome(stock)[0]
    assert edited[0] == before[0]
    assert edited[1] != before[1]


def test_an_edited_actor_loads_through_that_edit_or_not_at_all(tmp_path, stock, monkeypatch):
    with monkeypatch.context() as edit:
        edit.setattr(Actor, "forward", lambda self, s: torch.tanh(self.fc2(self.fc1(s).sin())))
        run = trained(tmp_path, episodes=1)
        w = torch.load(run.checkpoint, weights_only=True)
        hidden = np.sin(STATES @ w["fc1.weight"].numpy().T + w["fc1.bias"].numpy())
        expected = np.tanh(hidden @ w["fc2.weight"].numpy().T + w["fc2.bias"].numpy())
        np.testing.assert_allclose(load_actor(run)(STATES), expected, atol=1e-5)
        with pytest.raises(UserError, match=r"Changed since then: Actor\.forward"):
            load_actor(stock)
    with pytest.raises(UserError, match=r"differ by up to.*Changed since then: Actor\.forward"):
        load_actor(run)
    with pytest.raises(UserError, match=r"changes to Actor\.forward, which are not in force"):
        list(train(Run(tmp_path), 2))


def test_an_edit_elsewhere_does_not_stop_a_checkpoint(stock, monkeypatch):
    before = load_actor(stock)(STATES)
    monkeypatch.setattr(Agent, "critic_loss", absolute_error)
    assert (load_actor(stock)(STATES) == before).all()


@pytest.mark.slow
def test_an_edited_file_trains_and_an_edit_after_loading_is_refused(tmp_path, stock):
    shutil.copytree(ROOT / "ddpg", tmp_path / "ddpg")
    file = tmp_path / "ddpg" / "agent.py"
    file.write_text(file.read_text().replace("(batch).square().mean()", "(batch).abs().mean()"))
    script = f"""
import pathlib, ddpg
def train(out):
    file = {str(stock.folder / "settings.json")!r}
    settings = ddpg.load_settings(file, out=out, fast_update=True)
    list(ddpg.train(ddpg.Run.new(settings)))
train("edited")
file = pathlib.Path("ddpg/agent.py")
file.write_text(file.read_text().replace(".abs()", ".pow(4)"))
train("stale")"""
    said = python("-c", script, cwd=tmp_path).stderr
    assert (
        said.count("by autograd, not the faster hand-derived update: you changed ddpg/agent") == 1
    )
    assert outcome(Run(tmp_path / "edited"))[1] != outcome(stock)[1]
    assert "Restart the kernel" in said
    assert not (tmp_path / "stale").exists()


def test_each_snapshot_keeps_its_own_critic(tmp_path, stock):
    actions = np.zeros((5, 4))
    first, last = (load_critic(stock.snapshots[name]) for name in ("untrained", "last"))
    assert (first(STATES, actions) != last(STATES, actions)).all()
    shutil.copy(stock.snapshots["untrained"], tmp_path / "checkpoint_actor.pth")
    shutil.copy(stock.folder / "checkpoint_critic.pth", tmp_path)
    assert load_critic(tmp_path) is None


class CourseActor(nn.Module):
    """The layout of a course solution's model.py."""

    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = nn.Linear(33, 256), nn.Linear(256, 128), nn.Linear(128, 4)

    def forward(self, x):
        return self.fc3(self.fc2(self.fc1(x).relu()).relu()).tanh()


def test_the_shipped_actor_loads_strictly_into_a_course_solution():
    theirs = CourseActor()
    theirs.load_state_dict(torch.load(SHIPPED, weights_only=True), strict=True)
    expected = theirs(torch.tensor(STATES)).detach()
    np.testing.assert_allclose(load_actor(SHIPPED)(STATES), expected, atol=1e-6)
