"""What release 74555a9 stored, and code written against it. `format_2/make.py` wrote the data."""

import json
import shutil
from importlib import import_module
from unittest import mock

import nbformat
import numpy as np
import pytest
import torch
from helpers import ROOT, learner_for
from nbclient import NotebookClient

import ddpg
from ddpg import Run, load_actor, make_env, run_study, train, training, write_report
from ddpg.envs.episodes import Step, play
from ddpg.evaluation import random_policy
from ddpg.runs.state import Restore
from ddpg.settings.schedules import Pace, pace
from ddpg.study import Results
from ddpg.study.plan import read_plan

STORED = ROOT / "tests" / "format_2"
LEARNERS = dict.fromkeys(["default", "ppo", "sprint", "options", "pendulum"]) | {
    "mine": f"{STORED}/mine.py:Mine",
    "gentle": f"{STORED}/mine.py:Gentle",
    "prioritised": f"{STORED}/prioritised.py:Prioritised",
    "d4pg": f"{STORED}/d4pg.py:D4PG",
    "sac": f"{STORED}/sac.py:SAC",
}
PROMISED = {
    "ddpg": "Run UnityEnvironment UserError evaluate load_actor load_settings make_env run_study "
    "train write_report",
    "unity_reacher": "UnityEnvironment",
    "ddpg.envs.reacher": "Reacher VectorReacher",
    "ddpg.envs.episodes": "Step play",
    "ddpg.envs.task": "Task",
    "ddpg.grading": "grade",
    "ddpg.learner": "Learner adam descend learning paired traced",
    "ddpg.settings.schema": "Settings",
    "ddpg.variants.noises": "PinkNoise ParameterNoise",
    "ddpg.variants.ppo": "PPO",
    "ddpg.variants.td3": "TD3 TwinCritics Smoothed",
}


@pytest.fixture(scope="module")
def expected():
    return dict(np.load(STORED / "expected.npz"))


def test_the_promised_names_import():
    assert set(PROMISED["ddpg"].split()) <= set(ddpg.__all__)
    for module, names in PROMISED.items():
        assert all(callable(getattr(import_module(module), name)) for name in names.split())


@pytest.mark.parametrize(("name", "learner"), LEARNERS.items(), ids=list(LEARNERS))
def test_a_run_opens_gives_its_stored_actions_and_continues(tmp_path, expected, name, learner):
    run = Run(shutil.copytree(STORED / name, tmp_path / "run"))
    assert {"untrained", "best", "last"} <= set(run.snapshots)
    for key, path in run.snapshots.items():
        actions = load_actor(path, learner=learner)(expected[f"{name}/states"])
        np.testing.assert_allclose(actions, expected[f"{name}/{key}"], atol=1e-5)
    (stored,) = run.history
    assert [episode.episode for episode in train(run, 2, learner)] == [2]
    again = Run(run.folder)
    assert repr(again.history[0]) == repr(stored)
    assert "code differs" not in str(again.about.get("notes"))
    before = json.loads((STORED / name / "settings.json").read_text())
    after = again.settings.model_dump(mode="json")
    for section in ("agent_params", "trainer_params", "env_params"):
        assert before[section].items() <= after[section].items()


@pytest.mark.parametrize(("name", "learner"), LEARNERS.items(), ids=list(LEARNERS))
def test_its_targets_moments_and_buffer_learn_on_as_they_did(expected, name, learner):
    run = Run(STORED / name)
    agent = learner_for(run.settings, learner)
    Restore(agent, torch.load(run.folder / "resume.pt", weights_only=True)["learner"])
    steps = list(play(make_env(run.settings), random_policy(agent.task.action_size), 0))
    states, actions = expected[f"{name}/states"], np.array([s.actions[0] for s in steps[20:200:10]])
    agent.begin_episode(7, Pace())
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(7)
        if name == "ppo":
            agent.learn(Step(*map(np.stack, zip(*agent.rollout, strict=True))))
        else:
            for step in steps[100:108]:
                agent.step(step)
        found = agent.greedy(states), agent.estimate(states, actions), agent.act(states[:1])
    for what, value in zip(("actions", "values", "exploring"), found, strict=True):
        np.testing.assert_allclose(value, expected[f"{name}/later {what}"], atol=2e-4)


@pytest.mark.slow
def test_a_hand_in_keeps_its_readers_words(tmp_path):
    out = shutil.copytree(STORED / "hand-in", tmp_path / "hand-in")
    text = write_report(STORED / "pendulum", out).read_text("utf-8")
    for words in ("It hardly rose, in one episode.", "I chose *small* networks.", "Next: wider"):
        assert words in text
    assert "Pendulum-v1" in text
    assert "built-in simulator" not in text


def test_a_stored_study_finds_its_runs_under_the_names_that_the_release_gave():
    jobs = read_plan(STORED / "planned.json", STORED / "study").jobs
    assert [job.folder.parent.name for job in jobs] == (STORED / "planned.txt").read_text().split()


@pytest.mark.slow
def test_a_finished_study_is_not_run_again_and_a_new_seed_keeps_its_schedule(tmp_path):
    out = shutil.copytree(STORED / "study", tmp_path / "study")
    again, stored = run_study(STORED / "study.json", out, jobs=1), Results.read(STORED / "study")
    assert [(t.scores, t.seconds) for t in again.trials] == [
        (t.scores, t.seconds) for t in stored.trials
    ]
    longer = json.loads((STORED / "study.json").read_text()) | {"seeds": [0, 1]}
    (tmp_path / "longer.json").write_text(json.dumps(longer))
    shutil.copy(STORED / "mine.py", tmp_path)
    assert not run_study(tmp_path / "longer.json", out, jobs=1).failures
    assert len(list(out.glob("runs/*/seed_*"))) == 4
    for folder in out.glob("runs/*/seed_1"):
        old, new = Run(folder.with_name("seed_0")).settings, Run(folder).settings
        assert (old.agent_params, old.trainer_params) == (new.agent_params, new.trainer_params)
        assert new.trainer_params.late_after == 6


@pytest.mark.slow
def test_the_notebooks_code_runs(project):
    content = json.loads((STORED / "settings.json").read_text())
    content["general_params"]["episodes"] = 1
    content["trainer_params"]["updates_per_step"] = 0.05
    (project / "settings.json").write_text(json.dumps(content))
    code = json.loads((STORED / "notebook_cells.json").read_text())
    code = [text.replace("(episodes=5)", "(episodes=1, updates_per_step=0.05)") for text in code]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in code])
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": project}}).execute()
    assert len(list(project.glob("runs/*/run.json"))) == 2
    assert len(list(project.glob("runs/*/report/Report.md"))) == 1
    assert "Not solved yet" in json.dumps(notebook)


def test_episodes_that_it_wrote_past_its_saved_state_stand(tmp_path, capsys):
    run = Run(shutil.copytree(STORED / "interrupted", tmp_path / "run"))
    before, weights, started = list(run.history), torch.load(run.checkpoint, weights_only=True), []
    usual = training.train_episode

    def episode(env, learner, *rest):
        started.append(learner.actor.fc1.weight.clone())
        return usual(env, learner, *rest)

    with mock.patch.object(training, "train_episode", episode):
        assert [each.episode for each in train(run)] == [4, 5]
    assert Run(run).history[:3] == before
    assert torch.equal(started[0], weights["fc1.weight"])
    assert "last saved at episode 1" in capsys.readouterr().err


def test_a_stored_run_keeps_its_cut_after_episode_6():
    params = Run(STORED / "default").settings.trainer_params
    assert [pace(params, n, 0.0).updates_per_step for n in (6, 7)] == [0.05, 0.05 * 0.04]
    assert pace(params, 2, 39.0).updates_per_step == 0.05
