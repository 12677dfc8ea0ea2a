"""Zips of Stable-Baselines3, against the library's own actions."""

import json
import pickle
import shutil
from base64 import b64encode
from functools import partial
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from helpers import ROOT
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn
from traps import Trap

from ddpg_lab import UserError, evaluate, load_actor
from ddpg_lab.envs.episodes import play
from ddpg_lab.grading import grade
from unity_reacher.simulator.env import VectorReacher

REACHER, CONTRIB = "UnityReacher-v0", ROOT / "tests" / "format_sb3"
STATES = np.random.default_rng(0).normal(size=(9, 33)).astype(np.float32)


def model_of(algorithm, env=REACHER, use_sde=False, **options):
    extra = {"use_sde": True} if use_sde else {}
    extra |= {"n_steps": 8, "batch_size": 8} if algorithm == "PPO" else {}
    extra |= {} if algorithm in ("PPO", "A2C") else {"buffer_size": 100}
    options = {"net_arch": [8, 8], **options}
    model = getattr(stable_baselines3, algorithm)(
        "MlpPolicy", env, policy_kwargs=options, seed=0, device="cpu", **extra
    )
    for weights in model.policy.parameters():  # large enough to reach the bounds
        nn.init.normal_(weights, std=0.6)
    return model


@pytest.mark.parametrize(
    ("algorithm", "task", "options", "reading"),
    [
        ("PPO", REACHER, {}, "Tanh, clip"),
        ("PPO", REACHER, {"activation_fn": nn.PReLU}, "PReLU, clip"),
        ("PPO", REACHER, {"use_sde": True, "squash_output": True}, "Tanh, tanh"),
        ("A2C", REACHER, {"activation_fn": nn.ELU}, "ELU, clip"),
        ("DDPG", REACHER, {}, "ReLU, tanh"),
        ("DDPG", REACHER, {"activation_fn": nn.Hardswish}, "Hardswish, tanh"),
        ("TD3", REACHER, {"activation_fn": partial(nn.LeakyReLU, 0.3)}, "LeakyReLU(0.3), tanh"),
        ("TD3", REACHER, {"activation_fn": partial(nn.ELU, alpha=2.0)}, "ELU, tanh"),
        ("SAC", REACHER, {"activation_fn": nn.Mish}, "Mish, tanh"),
        ("SAC", REACHER, {"use_sde": True}, "ReLU, tanh"),
        ("PPO", "Pendulum-v1", {}, "Tanh, clip"),
        ("SAC", "Pendulum-v1", {}, "ReLU, tanh"),
    ],
)
def test_a_zip_acts_as_the_library_does(tmp_path, algorithm, task, options, reading):
    model = model_of(algorithm, task, **options)
    model.save(tmp_path / "model.zip")
    actor, states = (
        load_actor(tmp_path / "model.zip"),
        STATES[:, : model.observation_space.shape[0]],
    )
    expected = model.predict(states, deterministic=True)[0] / model.action_space.high
    np.testing.assert_allclose(actor(states), expected, atol=1e-5)
    assert (actor.note, actor.doubt) == (f"model.zip records its reading: {reading}.", "")


@pytest.mark.parametrize("name", ["tqc", "crossq"])
def test_so_do_those_of_sb3_contrib(name):
    expected, actor = np.load(CONTRIB / "expected.npz"), load_actor(CONTRIB / f"{name}.zip")
    np.testing.assert_allclose(actor(expected["states"]), expected[name], atol=1e-5)
    assert not actor.doubt


def test_what_cannot_be_obeyed_is_named(tmp_path):
    with pytest.raises(UserError, match="recurrent"):
        load_actor(CONTRIB / "recurrent.zip")
    model = model_of("TD3", activation_fn=lambda: nn.ELU())
    model.save(path := tmp_path / "model.zip")
    with pytest.raises(UserError, match=r"its activation is .*lambda.*--activation"):
        load_actor(path)
    expected = model.predict(STATES, deterministic=True)[0]
    np.testing.assert_allclose(load_actor(path, "elu")(STATES), expected, atol=1e-5)

    class Doubling(FlattenExtractor):
        def forward(self, observations):
            return 2 * observations

    model_of("TD3", features_extractor_class=Doubling).save(path)
    assert "Doubling" in load_actor(path).doubt


@pytest.mark.parametrize("algorithm", ["PPO", "TD3"])
@pytest.mark.parametrize("scales", [None, False, True])
@pytest.mark.parametrize(
    ("task", "copies"),
    [(REACHER, 1), ("Pendulum-v1", 1), ("Pendulum-v1", 11), ("MountainCarContinuous-v0", 1)],
)
def test_vecnormalize_is_used_if_it_lies_beside_and_missed_if_not(
    tmp_path, algorithm, scales, task, copies
):
    env = DummyVecEnv([lambda: gymnasium.make(task)] * copies)
    env = env if scales is None else VecNormalize(env, norm_obs=scales, clip_obs=3)
    model = model_of(algorithm, env).learn(16)
    model.save(path := tmp_path / "model.zip")
    if (algorithm, scales, task[:8]) != ("PPO", False, "Mountain"):  # there only its file tells
        assert ("VecNormalize" in load_actor(path).note) == bool(scales)
    if scales:
        (row,) = grade(path, arms=1, gym_id=None if task == REACHER else task).rows
        assert (row.score, row.reaches_target, "VecNormalize" in row.remark) == (None, None, True)
    if scales is not None:
        env.save(tmp_path / "vecnormalize.pkl")
        actor, states = load_actor(path), STATES[:, : model.observation_space.shape[0]]
        expected = model.predict(env.normalize_obs(states), deterministic=True)[0]
        np.testing.assert_allclose(actor(states), expected / model.action_space.high, atol=1e-3)
        assert not actor.lacks


def test_each_checkpoint_of_a_series_gets_the_scaler_that_was_saved_with_it(tmp_path):
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("Pendulum-v1")]))
    saving = CheckpointCallback(8, tmp_path, save_vecnormalize=True)
    model_of("TD3", env).learn(24, saving)
    for steps in (8, 16, 24):
        actor = load_actor(tmp_path / f"rl_model_{steps}_steps.zip")
        assert actor.reading.endswith(f"rl_model_vecnormalize_{steps}_steps.pkl")


def test_a_model_is_read_under_any_name_or_unzipped(shell):
    model_of("TD3", activation_fn=nn.ELU).save("model.zip")
    for name in ("ada/td3_lr0.001", "bo/model.pkl"):
        Path("class", name).parent.mkdir(parents=True)
        shutil.copy("model.zip", Path("class", name))
    shutil.unpack_archive("model.zip", "class/cy/td3")
    alone = evaluate("model.zip", arms=2).score
    for path in ("class", shutil.make_archive("all", "zip", "class")):
        rows = [(row.student, row.reading, row.score) for row in grade(path, arms=2).rows]
        assert rows == [(name, "ELU, tanh", alone) for name in ("ada", "bo", "cy")]
    for path in ("class/cy/td3/policy.pth", "class/cy/td3"):
        assert json.loads(shell("test", path, "--arms", 2, "--json")[1])["score"] == alone


def test_stacked_frames_are_given_as_the_library_gives_them(tmp_path):
    env = VecFrameStack(DummyVecEnv([lambda: gymnasium.make(REACHER)]), 3)
    model = model_of("TD3", env)
    nn.init.normal_(model.actor.mu[0].weight, std=0.01)
    model.save(tmp_path / "model.zip")
    steps = list(islice(play(VectorReacher(2), load_actor(tmp_path / "model.zip"), 0), 6))
    frames = np.concatenate([step.states for step in steps[-3:]], axis=1)
    expected = model.predict(frames, deterministic=True)[0]
    np.testing.assert_allclose(steps[-1].actions, expected, atol=1e-5)


def test_code_in_a_zip_is_never_run(tmp_path):
    trap = Trap(tmp_path / "ran")
    torch.save({"weight": trap}, tmp_path / "trap.pth")
    torch.save(nn.Linear(3, 2).state_dict(prefix="action_net."), tmp_path / "plain.pth")
    keys = "policy_class", "policy_kwargs", "_last_obs", "_last_original_obs"
    data = {key: {":serialized:": b64encode(pickle.dumps(trap)).decode()} for key in keys}
    for name in ("trap", "plain"):
        with ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.write(tmp_path / f"{name}.pth", "policy.pth")
            archive.writestr("data", json.dumps(data))
    with pytest.raises(UserError, match="holds code"):
        load_actor(tmp_path / "trap.zip")
    assert load_actor(tmp_path / "plain.zip").widths == [3, 2]
    assert not (tmp_path / "ran").exists()
