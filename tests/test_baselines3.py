"""Zips of Stable-Baselines3, against the library's own actions."""

import json
import pickle
from base64 import b64encode
from functools import partial
from itertools import islice
from zipfile import ZipFile

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from helpers import ROOT
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn
from traps import Trap

from ddpg import UserError, load_actor
from ddpg.envs.episodes import play
from ddpg.grading import grade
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
def test_scaling_that_the_zip_lacks_is_a_warning(tmp_path, algorithm, scales):
    env = DummyVecEnv([lambda: gymnasium.make(REACHER)])
    env = env if scales is None else VecNormalize(env, norm_obs=scales)
    model_of(algorithm, env).learn(8).save(path := tmp_path / "model.zip")
    assert ("VecNormalize" in load_actor(path).note) == bool(scales)
    assert ("VecNormalize" in grade(path, arms=1).rows[0].remark) == bool(scales)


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
