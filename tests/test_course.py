"""One contract for `UnityEnvironment`, on the simulator and on a build."""

import os
import sys

import numpy as np
import pytest
import torch
from helpers import ROOT, python
from standin import make_build

from ddpg_lab import UnityEnvironment, UserError
from unity_reacher.course import stand_in

BRAIN = "ReacherBrain"
ACTIONS = np.linspace(-1, 1, 80, dtype=np.float32).reshape(20, 4)


@pytest.fixture(scope="module", params=["simulator", "build"])
def make(request, tmp_path_factory):
    def make(arms=20, **options):
        if request.param == "simulator":
            return UnityEnvironment(arms=arms, **options)
        build = make_build(tmp_path_factory.mktemp("build"), arms=arms, task="Arms")
        return UnityEnvironment(file_name=str(build), **options)

    return make


@pytest.fixture(scope="module")
def env(make):
    with make(seed=1, worker_id=3, no_graphics=True) as env:
        yield env


@pytest.mark.slow
def test_a_course_notebook_runs(env):
    brain_name = env.brain_names[0]
    brain = env.brains[brain_name]
    assert (brain.vector_observation_space_size, brain.vector_action_space_size) == (33, 4)
    info = env.reset(train_mode=False)[brain_name]
    assert len(set(info.agents)) == 20
    assert info.vector_observations.shape == (20, 33)
    assert info.vector_observations.dtype == np.float64
    for step in range(1, 1011):  # the second episode follows without a reset
        info = env.step(ACTIONS)[brain_name]
        assert info.local_done == info.max_reached == [step == 1001] * 20
        assert (info.vector_observations[:, :3].tolist() == [[0, -4, 0]] * 20) == (step == 1001)
    assert isinstance(info.rewards, list)
    assert env.global_done is False


def test_config_holds_over_resets(env):
    env.reset(config={"goal_size": np.float32(90), "goal_speed": torch.tensor(0)})
    assert not env.reset()[BRAIN].vector_observations[:, 32].any()
    assert env.step(ACTIONS)[BRAIN].rewards == [0.03999999910593033] * 20
    for config, words in [({"goal_sise": 1}, "goal_size"), ({"goal_size": "big"}, "number")]:
        with pytest.raises(UserError, match=words):
            env.reset(config=config)
    env.reset(config={"goal_size": 5, "goal_speed": 1})


@pytest.mark.parametrize(
    "actions",
    [
        ACTIONS.ravel(),
        ACTIONS.reshape(1, 80),
        ACTIONS.tolist(),
        list(ACTIONS),
        list(ACTIONS[:, None]),
        tuple(map(tuple, ACTIONS)),
        torch.tensor(ACTIONS, requires_grad=True),
        list(torch.tensor(ACTIONS)),
        {BRAIN: ACTIONS},
    ],
)
def test_every_form_of_action_does_the_same(env, actions):
    def arms_after(actions):
        env.reset()
        return env.step(actions)[BRAIN].vector_observations[:, :26]

    np.testing.assert_array_equal(arms_after(actions), arms_after(ACTIONS))


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        (ACTIONS * np.nan, "NaN"),
        (ACTIONS.T, r"shape \(20, 4\)"),
        (ACTIONS[0], r"shape \(20, 4\).*one arm.*arms=1"),
        ([[1, 2], [3]], "numbers"),
        ({"Other": ACTIONS}, "not a brain"),
    ],
)
def test_bad_actions_are_refused_and_play_goes_on(env, actions, words):
    env.reset()
    with pytest.raises(UserError, match=words):
        env.step(actions)
    assert len(env.step()[BRAIN].rewards) == 20


@pytest.mark.slow
def test_one_arm_its_seed_and_its_life_cycle(make):
    goals = []
    for seed in (4, 4, 5):
        env = make(arms=1, seed=seed)
        with pytest.raises(UserError, match="reset"):
            env.step([0, 0, 0, 0])
        env.reset()
        goals.append(env.step(np.zeros(4))[BRAIN].vector_observations[0, 26:].tolist())
        env.close(), env.close()
        with pytest.raises(UserError, match="closed"):
            env.reset()
    assert goals[0] == goals[1] != goals[2]


def test_a_missing_build_is_never_replaced_silently(tmp_path):
    with pytest.raises(UserError, match=r"no Unity build at .*simulator"):
        UnityEnvironment(file_name=str(tmp_path / "Reacher.app"))


@pytest.mark.slow
def test_unity_reacher_works_beside_a_students_own_ddpg_py(tmp_path):
    (tmp_path / "ddpg.py").write_text("Agent = 'theirs'")
    (tmp_path / "main.py").write_text(f"""
import sys
from ddpg import Agent
from unity_reacher import UnityEnvironment
for file_name in (None, {str(make_build(tmp_path))!r}):
    env = UnityEnvironment(file_name=file_name)
    env.reset()
    print(env.step([0.5] * 80)["ReacherBrain"].vector_observations.shape)
from ddpg import Agent
print(Agent, "torch" in sys.modules)""")
    done = python(tmp_path / "main.py", env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert done.stdout == "(20, 33)\n(20, 33)\ntheirs False\n", done.stderr


def test_both_import_lines_can_drive_builds_in_one_process(tmp_path):
    import unity_reacher

    for environment in (UnityEnvironment, unity_reacher.UnityEnvironment, UnityEnvironment):
        with environment(make_build(tmp_path)) as env:
            env.reset()
            assert env.step(ACTIONS)[BRAIN].rewards == [1] * 20


def test_the_stand_in_for_unityagents_has_the_names_that_solutions_import(monkeypatch):
    for name, module in stand_in.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    found = {}
    exec(
        "import unityagents.brain\n"
        "from unityagents import *\n"
        "from unityagents.brain import BrainParameters as Brain\n"
        "from unityagents.exception import UnityEnvironmentException",
        found,
    )
    env = found["UnityEnvironment"]()
    assert isinstance(env.brains[BRAIN], found["Brain"])
    assert isinstance(env.reset()[BRAIN], found["unityagents"].brain.BrainInfo)
