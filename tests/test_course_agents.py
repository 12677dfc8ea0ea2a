"""An agent that was written for the course trains as it is, by its own hyperparameters."""

import json
import shutil

import numpy as np
import pytest
import torch
from helpers import make_step

from benchmarks.catalogue import fair
from ddpg import Run, evaluate, load_actor, load_settings, train, write_report
from ddpg.checkpoints import load_critic
from ddpg.envs.task import Task
from ddpg.own.calling import Driver, Manner
from ddpg.own.importing import load, read_source
from ddpg.own.loading import NAMED
from ddpg.show.compare import Comparison
from ddpg.show.preview import Preview
from ddpg.show.report.sections import own_hyperparameters
from ddpg.variants.unused import AGENT

THEIRS = {"gamma": 0.9, "tau": 0.01, "actor_lr": 0.001, "critic_lr": 0.001, "weight_decay": 0}
THEIRS |= {"batch_size": 128, "buffer_size": 200_000}


def settings(**changes):
    return load_settings(arms=2, learner_params={"discount": 0.9}, **changes)


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    """In a package named `ddpg`, with batch norm. It learns seldom, to be quick."""
    return fair("package", "", "t % 4 == 0", "t % 100 == 0").written(tmp_path_factory.mktemp("own"))


@pytest.fixture(scope="module")
def run(learner, tmp_path_factory):
    run = Run.new(settings(episodes=1, tau=0.7, out=tmp_path_factory.mktemp("runs") / "theirs"))
    list(train(run, learner=learner))
    return run


pytestmark = pytest.mark.slow


def test_the_run_gives_its_hyperparameters_and_none_of_ours(run):
    assert run.own_hyperparameters == THEIRS
    stored = json.loads((run.folder / "settings.json").read_text())
    assert stored["agent_params"] == {}
    assert stored["learner_params"] == {"discount": 0.9, "rho": 0.01, "batch": 128}
    assert AGENT.isdisjoint(run.about["settings"])
    assert "These settings have no effect on this run: tau." in run.about["notes"]
    assert np.isfinite([run.history[0].critic_loss, run.history[0].actor_loss]).all()


def test_its_checkpoints_load_into_its_own_networks(run, learner):
    agent = load(read_source(learner))(2, 0, 33, 4)
    for network, role in (agent.pi, "actor"), (agent.q, "critic"):
        network.load_state_dict(
            torch.load(run.folder / f"checkpoint_{role}.pth", weights_only=True)
        )
    states = np.random.default_rng(0).normal(size=(2, 33))
    actions = load_actor(run, learner=learner)(states)
    assert actions == pytest.approx(agent.act(states, explore=False), abs=1e-6)
    critic, values = load_critic(run, learner), agent.q(*map(torch.Tensor, (states, actions)))
    assert critic(states, actions) == pytest.approx(values.detach().numpy(), abs=1e-6)
    assert critic.gamma == 0.9


def test_a_resume_keeps_the_networks_and_optimizers_and_says_what_it_does_not(
    run, learner, tmp_path
):
    again = Run(shutil.copytree(run.folder, tmp_path / "again")).resumed_with(settings(tau=0.7))
    list(train(again, 2, learner))
    assert again.history[0] == run.history[0]
    assert any(
        "Resumed after episode 1" in text and "begin anew" in text for text in again.about["notes"]
    )
    counts = [
        torch.load(each.checkpoint, weights_only=True)["norm.num_batches_tracked"]
        for each in (run, again)
    ]
    assert counts[1] == 2 * counts[0] > 0
    assert (again.folder / "resume.pt").stat().st_size < 1_000_000  # the memory alone has 57 MB


def test_the_hand_in_has_its_values_and_is_scored_without_its_code(run, learner, tmp_path):
    report = write_report(run, tmp_path, learner).read_text()
    assert "| gamma | 0.9 |" in report
    assert "| tau | 0.01 |" in report
    assert "noise_sigma" not in report.replace("\\", "") + (tmp_path / "settings.json").read_text()
    with_code = evaluate(tmp_path / "checkpoint_actor.pth", learner=learner, arms=2)
    NAMED.clear()
    without = evaluate(tmp_path / "checkpoint_actor.pth", arms=2)
    assert "without its author's code" in without.note
    assert without.score == pytest.approx(with_code.score, abs=0.05)


def test_a_comparison_and_the_notebook_show_its_values(run, learner, tmp_path):
    ours = Run.new(load_settings(arms=2, episodes=1, updates_per_step=0.01, out=tmp_path))
    list(train(ours))
    rows = Comparison([run, ours]).differences().replace("\\", "")
    assert "| gamma | 0.9 | 0.92 |" in rows
    preview = Preview(settings(), learner)
    assert "| gamma | 0.9 |" in preview.recipe().data
    assert "def improve" in preview.beyond_the_lesson().data


def test_what_cannot_be_read_is_a_blank_to_fill():
    text = own_hyperparameters({"hyperparameters": {"gamma": 0.9, "tau": None}, "numbers": {}})
    assert "| tau |  |" in text
    assert "fill it in" in text


def test_a_step_is_handed_over_as_the_courses_loop_would():
    calls = []

    class Agent:
        def act(self, state): ...

        def step(self, timestep, state, action, next_state, reward, done):
            calls.append((timestep, state.tolist(), next_state.tolist(), reward, done))

    driver = Driver(Agent(), Task("", 1, 1, 2), Manner(steps="row"))
    for step in make_step(3, arms=2), make_step(4, reward=0.5, ended=True, arms=2):
        for call in driver.calls(step):
            call()
    assert calls == [(0, [3], [4], 1, False)] * 2 + [(1, [4], [5], 0.5, True)] * 2
