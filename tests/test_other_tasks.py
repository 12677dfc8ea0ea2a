"""Gymnasium tasks: their own defaults, and budgets in steps."""

import csv
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete
from helpers import ROOT, tiny, trained
from hypothesis import given
from hypothesis import strategies as st

from ddpg_lab import Run, UserError, evaluate, load_settings, make_env, train
from ddpg_lab.envs.standard import Standardised
from ddpg_lab.settings.presets import GENERAL
from ddpg_lab.show.compare import Comparison
from ddpg_lab.show.plots import score_curve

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


class Echo(gymnasium.Env):
    """It keeps the action that it was given, and returns what it is told to."""

    observation_space = Box(-np.inf, np.inf, (2,))
    state = np.zeros(2, np.float32)

    def __init__(self, space=Falling.action_space, start=(state, {}), end=None):
        self.action_space, self.start = space, start
        self.end = end or (self.state, 1.0, True, False, {})

    def reset(self, seed=None, options=None):
        return self.start

    def step(self, action):
        self.action = action
        return self.end


class Seedless(Echo):
    def reset(self):
        return self.state


@given(
    st.sampled_from([np.float16, np.float32, np.float64]),
    st.lists(st.floats(-1000, 1000), min_size=2, max_size=2).map(sorted),
    st.floats(allow_nan=False, width=32),
)
def test_every_action_lies_in_the_tasks_own_space(dtype, bounds, wish):
    low, high = np.array([[bounds[0], -0.2, 3], [bounds[1], 0.2, 3]], dtype)
    env = Standardised(task := Echo(Box(low, high, dtype=dtype)))
    env.step(np.float32([wish, 1, 0.5]))
    assert task.action_space.contains(task.action)
    assert task.action.dtype == dtype
    share = (np.clip(wish, -1, 1) + 1) / 2
    expected = (1 - share) * float(low[0]) + share * float(high[0])
    assert float(task.action[0]) == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert task.action[1:].tolist() == high[1:].tolist()


def test_an_action_that_is_nan_is_not_played():
    with pytest.raises(UserError, match="An action is NaN"):
        Standardised(Echo()).step(np.float32([np.nan]))


LARGEST, STATE = np.finfo(np.float32).max, Echo.state


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("task", "words"),
    [
        (lambda: Echo(Discrete(2)), "must be continuous"),
        (lambda: Echo(Box(-3, 3, (1,), int)), "must be continuous"),
        (lambda: Echo(Box(-1, 1, (2, 2))), "must be a vector"),
        (lambda: Echo(Box(-LARGEST, LARGEST, (1,))), "must be bounded"),
        (lambda: Echo(Box(0, np.inf, (1,))), "must be bounded"),
        (lambda: Echo(start=STATE), r"failed in reset.*returns \(observation, info\)"),
        (lambda: Seedless(), "failed in reset.*seed"),
        (lambda: Echo(end=(STATE, 1.0, True, {})), "failed in step.*terminated, truncated"),
        (lambda: Echo(end=(STATE + np.nan, 1.0, True, False, {})), "observation that is not"),
        (lambda: Echo(end=(STATE[:1], 1.0, True, False, {})), "observation of 1 numbers, not 2"),
        (lambda: Echo(end=(STATE, np.nan, True, False, {})), "reward that is not"),
        (lambda: Echo(end=(STATE, STATE, True, False, {})), "reward of 2 numbers"),
        (lambda: 1 / 0, r"ZeroDivisionError.*test_other_tasks.py, line"),
    ],
)
def test_a_fault_of_the_task_is_named_as_the_tasks(monkeypatch, task, words):
    monkeypatch.setitem(gymnasium.registry, "Odd-v0", EnvSpec("Odd-v0", task))
    with pytest.raises(UserError, match=f"Odd-v0.*{words}"):
        evaluate(lambda states: np.zeros((len(states), 1)), gym_id="Odd-v0")


def test_a_reward_may_be_an_array_of_one_number():
    env = Standardised(Echo(end=(STATE, np.array([2.5]), True, False, {})))
    assert env.step(np.zeros(1))[1] == 2.5


def test_a_tasks_module_is_found_in_the_working_folder(shell, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", ".")])
    Path("mytask.py").write_text(
        "import gymnasium\ngymnasium.register('Mine-v0', 'test_other_tasks:Falling')"
    )
    assert make_env(load_settings(gym_id="mytask:Mine-v0")).spec.id == "Mine-v0"
