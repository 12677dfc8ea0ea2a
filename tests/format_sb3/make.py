"""Write the models here, and their actions. It needs sb3-contrib, which the tests do not."""

from pathlib import Path

import gymnasium
import numpy as np
from sb3_contrib import TQC, CrossQ, RecurrentPPO
from torch import nn

import ddpg  # noqa: F401

HERE, env = Path(__file__).parent, gymnasium.make("UnityReacher-v0")
expected = {"states": np.random.default_rng(0).normal(size=(9, 33)).astype(np.float32)}
for name, algorithm, options in [
    ("tqc", TQC, {"activation_fn": nn.Tanh, "n_quantiles": 3, "n_critics": 1}),
    ("crossq", CrossQ, {"n_critics": 1}),
]:
    options["net_arch"] = [6, 5]
    model = algorithm("MlpPolicy", env, buffer_size=500, policy_kwargs=options, seed=0).learn(400)
    model.save(HERE / f"{name}.zip")
    expected[name] = model.predict(expected["states"], deterministic=True)[0]
np.savez(HERE / "expected.npz", **expected)
options = {"net_arch": [2], "lstm_hidden_size": 2}
RecurrentPPO("MlpLstmPolicy", env, policy_kwargs=options).save(HERE / "recurrent.zip")
