"""Gymnasium tasks: their own defaults, and budgets in steps."""

import csv
import shutil

import gymnasium
import numpy as np
import pytest
from helpers import ROOT, tiny, trained

from ddpg import Run, UserError, evaluate, load_settings, train
from ddpg.settings.presets import GENERAL
from ddpg.show.compare import Comparison
from ddpg.show.plots import score_curve

PENDULUM = {"gym_id": "Pendulum-v1"}


class Falling(gymnasium.Env):
    """It ends at random, and counts the steps that it is really asked for."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))
    steps = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        Falling.steps += 1
        return np.zeros(1, np.float32), 1.0, self.np_random.random() < 0.1, False, {}


gymnasium.register("Falling-v0", Falling)


def test_another_task_gets_the_general_recipe_and_what_is_written_wins():
    assert GENERAL.items() <= load_settings(**PENDULUM).flat().items()
    assert load_settings(**PENDULUM, gamma=0.92).agent_params.gamma == 0.92
    classic = load_settings(preset="classic").agent_params
    assert load_settings(preset="classic", **PENDULUM).agent_params == classic
    td3 = load_settings(preset="td3", **PENDULUM).agent_params
    assert (td3.twin_critics, td3.gamma) == (True, 0.99)
    assert load_settings(algorithm="ppo", **PENDULUM).agent_params.rollout_steps == 2048


@pytest.mark.parametrize(
    ("asked", "limits"),
    [
        ({}, (100, None)),
        ({"steps": 5}, (10**6, 5)),
        ({"steps": 5, "preset": "classic"}, (10**6, 5)),
        ({"steps": 5, "episodes": 2}, (2, 5)),
        (PENDULUM, (10**6, 100_000)),
        (PENDULUM | {"episodes": 2}, (2, None)),
    ],
)
def test_steps_lift_only_a_default_limit_on_episodes(asked, limits):
    general = load_settings(**asked).general_params
    assert (general.episodes, general.steps) == limits


def test_a_budget_counts_the_real_transitions_of_all_arms_and_finishes_its_episode(tmp_path):
    Falling.steps = 0
    run = trained(tmp_path, gym_id="Falling-v0", arms=3, episodes=1000, steps=500)
    *_, before, last = (episode.steps for episode in run.history)
    assert before < 500 <= last == Falling.steps
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [int(row["steps"]) for row in rows] == [episode.steps for episode in run.history]


def test_a_resumed_run_takes_a_new_length_in_either_unit(shell):
    small = ["--gym-id", "Pendulum-v1", "--actor-layers", 8, "--critic-layers", 8]
    assert shell("train", *small, "--episodes", 1, "--out", "r")[0] == 0
    for flags, episodes in (["--steps", 401], 3), (["--episodes", 4], 4), ([], 4):
        assert shell("train", "--resume", "r", *flags)[0] == 0
        assert len(Run("r").history) == episodes
    run = Run("r")
    assert evaluate(run).arm_episodes == 20
    for figure in (score_curve(run, by="steps"), Comparison([run]).plot(by="steps")):
        assert list(figure.axes[0].lines[0].get_xdata()) == [200, 400, 600, 800]


def test_older_runs_have_steps_only_where_they_can_be_known(tmp_path):
    stored = ROOT / "tests" / "format_2"
    assert [episode.steps for episode in Run(stored / "interrupted").history] == [1001, 2002, 3003]
    run = Run(shutil.copytree(stored / "pendulum", tmp_path / "run"))
    with pytest.raises(UserError, match="counted no steps"):
        score_curve(run, by="steps")
    with pytest.raises(UserError, match="counted no steps"):
        list(train(run.resumed_with(load_settings(steps=1000))))


def test_a_healthy_start_on_short_episodes_gets_no_advice(tmp_path):
    run = Run.new(tiny(gym_id="Falling-v0", out=tmp_path, episodes=30, arms=1, warmup_steps=100))
    list(train(run))
    assert not run.advice
