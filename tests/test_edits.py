"""An edit to the lesson changes what trains, and what is saved is what trained."""

import copy
import shutil
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT, SHIPPED, outcome, python, tiny, trained
from torch import nn

import ddpg.agent
from ddpg import Run, UserError, load_actor, train
from ddpg.agent import Agent
from ddpg.buffer import ReplayBuffer
from ddpg.checkpoints import load_critic
from ddpg.learner import Learner
from ddpg.networks import Actor
from ddpg.noise import OUNoise
from ddpg.own.edits import edits
from ddpg.support.sources import source_digest

STATES = np.random.default_rng(0).normal(size=(5, 33)).astype(np.float32)


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("stock"), episodes=2)


def test_the_shipped_code_is_the_stock_code(tmp_path, capsys, monkeypatch):
    assert edits() == {}, "if the fast update still agrees, run: python -m tools.stock"
    monkeypatch.setattr(torch.Tensor, "backward", None)  # autograd is never asked
    trained(tmp_path, episodes=1, fast_update=True)
    assert capsys.readouterr().err == ""


def test_by_default_the_lessons_own_methods_run(tmp_path):
    ran = set()
    sys.setprofile(lambda frame, event, _: ran.add(frame.f_code.co_qualname))
    try:
        trained(tmp_path, episodes=1, updates_per_step=0.003)
    finally:
        sys.setprofile(None)
    methods = {f"Agent.{name}" for name, value in vars(Agent).items() if callable(value)}
    methods |= {"Actor.actions_and_z", "ReplayBuffer.add_transitions", "OUNoise.sample"}
    assert methods <= ran


def test_comments_and_layout_are_no_edit():
    texts = b"x = f(1)", b'"""A."""\r\nx = f(\r\n 1,)  # b', b"x = f(2)"
    plain, laid_out, other = map(source_digest, texts)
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
        (ddpg.agent, "Adam", lambda weights, lr, **_: torch.optim.SGD(weights, lr)),
        (Learner, "greedy", lambda self, states: np.zeros((len(states), 4))),
    ],
)
@pytest.mark.slow
def test_what_is_replaced_in_memory_trains(tmp_path, stock, monkeypatch, capsys, owner, name, new):
    monkeypatch.setattr(owner, name, new)
    run = trained(tmp_path, episodes=2, fast_update=True)
    (line,) = capsys.readouterr().err.splitlines()
    assert "by autograd" in line
    assert name in line
    assert outcome(run)[1] != outcome(stock)[1]


@pytest.mark.slow
def test_an_edit_to_ppo_trains(tmp_path, monkeypatch):
    monkeypatch.setattr("ddpg.variants.ppo.clipped_loss", lambda ratio, *_: 0 * ratio.sum() + 7)
    run = trained(tmp_path, episodes=1, algorithm="ppo", batch_size=500)
    assert list(run.about["edits"]) == ["ddpg.variants.ppo.clipped_loss"]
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
    agent, noise = (tmp_path / "ddpg" / name for name in ("agent.py", "noise.py"))
    agent.write_text(agent.read_text().replace("(batch).square().mean()", "(batch).abs().mean()"))
    noise.write_bytes(noise.read_bytes().replace(b"\n", b"\r\n"))
    (tmp_path / "ddpg" / "mine.py").write_text(
        "from .agent import Agent\nclass Mine(Agent):\n def critic_loss(self, batch): 1 / 0"
    )
    script = f"""
import pathlib, ddpg, ddpg.agent, ddpg.mine, ddpg.show.text
def train(out, learner=None, **changes):
    file = {str(stock.folder / "settings.json")!r}
    settings = ddpg.load_settings(file, out=out, fast_update=True, **changes)
    list(ddpg.train(ddpg.Run.new(settings), learner=learner))
def attempt(call):
    try: call()
    except Exception as error: print(repr(error))
train("edited")
train("td3", twin_critics=True, episodes=1)
train("ppo", algorithm="ppo", batch_size=500, epochs=1, episodes=1)
attempt(lambda: train("mine", ddpg.mine.Mine))
file = pathlib.Path("ddpg/agent.py")
file.write_text(file.read_text().replace(".abs()", ".pow(4)"))
attempt(lambda: train("stale"))
attempt(lambda: ddpg.show.text.source(ddpg.agent.Agent.learn))"""
    done = python("-c", script, cwd=tmp_path)
    assert done.stderr.count("though fast_update is set: you changed ddpg/agent.py.") == 2
    assert outcome(Run(tmp_path / "edited"))[1] != outcome(stock)[1]
    assert "has its own make_critic, next_value, td_error" not in done.stderr  # it calls ours
    assert "has its own next_value, td_error, so an edit of those" in done.stderr
    assert "PPO never runs what you changed in ddpg/agent.py" in done.stderr
    assert not Run(tmp_path / "ppo").about["edits"]
    raised, *refusals = done.stdout.splitlines()
    assert "ZeroDivisionError" in raised
    assert ["Restart the kernel" in line for line in refusals] == [True, True]
    assert not (tmp_path / "stale").exists()


def test_a_method_that_another_hides_is_not_credited(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Agent, "next_value", lambda self, states: 1 / 0)
    assert not trained(tmp_path, preset="td3", episodes=1).about["edits"]
    assert "TD3 never runs what you changed in Agent.next_value" in capsys.readouterr().err


def test_a_class_replaced_too_late_to_train_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ddpg.networks.Actor", type("Actor", (Actor,), {}))
    with pytest.raises(UserError, match="replaced after another file had imported it"):
        trained(tmp_path)


def test_an_edit_between_two_episodes_ends_the_fast_update(tmp_path, monkeypatch, capsys):
    training = train(Run.new(tiny(out=tmp_path, fast_update=True)))
    next(training)
    monkeypatch.setattr(Agent, "critic_loss", lambda self, b: 0 * absolute_error(self, b) + 7)
    assert [episode.critic_loss for episode in training] == [7, 7]
    assert "From episode 2 on, the code differs: Agent.critic_loss" in capsys.readouterr().err


def test_looking_at_a_class_is_no_edit():
    assert Learner.__annotations__ and Agent.__annotations__ is not None
    copy.deepcopy(OUNoise((1, 1), 1, 1, 1))  # which leaves `__slotnames__` on the class
    assert edits() == {}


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
