"""The changelog's steps, run as they are written."""

import json
import re
import shlex
import shutil
from importlib import import_module

import pytest
from helpers import ROOT, python, trained

import ddpg_lab
from ddpg_lab import Run, evaluate, train

BLOCKS = re.findall(
    r"```(\w+)\n# (before|after)\n(.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.S
)
STEPS = [(old[0], old[2], new[2]) for old, new in zip(BLOCKS[::2], BLOCKS[1::2], strict=True)]
PROMISED = {
    "ddpg_lab": "Run UnityEnvironment UserError check evaluate load_actor load_settings make_env "
    "record run_study train write_report",
    "unity_reacher": "UnityEnvironment",
    "ddpg_lab.envs.episodes": "Step play",
    "ddpg_lab.envs.task": "Task",
    "ddpg_lab.grading": "grade",
    "ddpg_lab.learner": "descend traced",
    "ddpg_lab.networks": "Actor Critic",
    "ddpg_lab.settings.schema": "Settings",
    "ddpg_lab.variants.noises": "GaussianNoise PinkNoise ParameterNoise",
    "ddpg_lab.variants.ppo": "PPO",
    "ddpg_lab.variants.td3": "TD3 TwinCritics Smoothed",
}


def test_the_promised_names_import():
    assert set(PROMISED["ddpg_lab"].split()) <= set(ddpg_lab.__all__)
    for module, names in PROMISED.items():
        assert all(callable(getattr(import_module(module), name)) for name in names.split())


@pytest.mark.parametrize(("kind", "before", "after"), STEPS, ids=["import", "id", "-m", "subclass"])
def test_a_step_is_needed_and_enough(tmp_path, kind, before, after):
    def arguments(code):
        return shlex.split(code)[1:] if kind == "sh" else ["-c", code]

    assert python(*arguments(before), cwd=tmp_path).returncode
    assert python(*arguments(after), cwd=tmp_path).stderr == ""


def test_the_upgraded_subclass_trains_with_its_key_and_its_step(tmp_path):
    (tmp_path / "mine.py").write_text(STEPS[-1][2])
    named = f"{tmp_path}/mine.py:Mine"
    run = trained(tmp_path / "run", named, episodes=1, learner_params={"bonus": 100})
    assert run.history[0].critic_loss > 1000


def test_a_stored_run_that_names_the_old_id_opens_and_goes_on(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "format_3" / "old_id", tmp_path / "run")
    assert json.loads((folder / "run.json").read_text())["settings"]["gym_id"].startswith("ddpg:")
    assert evaluate(folder, arms=1).score >= 0
    assert [episode.episode for episode in train(Run(folder), 2)] == [2]
