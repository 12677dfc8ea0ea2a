"""Write this folder with release f295dc8. From its checkout: `PYTHONPATH=. python THIS_FILE`."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch

from ddpg import Run, load_actor, load_settings, make_env, run_study, train
from ddpg.envs.episodes import Step, play
from ddpg.evaluation import random_policy
from ddpg.learner import Pace
from ddpg.training import make_learner

HERE = Path(__file__).parent
LAYERS = {"actor_layers": [8, 8], "critic_layers": [8, 8]}
SMALL = LAYERS | {"episodes": 1, "arms": 1, "buffer_size": 64, "batch_size": 16}
SMALL |= {"updates_per_step": 0.05}
RUNS = {
    "default": {},
    "td3": {"preset": "td3"},
    "ppo": {"preset": "ppo", "rollout_steps": 498, "epochs": 1, "batch_size": 100},
    "options": {"norm": "batch", "mirror": True, "scale_inputs": True, "n_step": 2},
    "pendulum": {"gym_id": "Pendulum-v1"},
}
STUDY = {
    "base": {
        "general_params": {"episodes": 1},
        "agent_params": LAYERS,
        "trainer_params": {"updates_per_step": 0.05},
        "env_params": {"arms": 1},
    },
    "variants": {"deep": {"preset": "deep-critic", "agent_params": LAYERS}},
    "seeds": [0],
    "test_arms": 4,
}


def some_steps(settings):
    steps = list(play(make_env(settings), random_policy(1 if settings.env_params.gym_id else 4), 0))
    return Step(*map(np.stack, zip(*steps[20:200:10], strict=True)))


expected = {}
for name, changes in RUNS.items():
    run = Run.new(load_settings(out=HERE / name, **SMALL | changes))
    list(train(run))
    steps = some_steps(run.settings)
    states = steps.states[:, 0]
    # What a few more updates make of the stored targets, moments and buffer.
    learner = make_learner(run.settings, make_env(run.settings))
    learner.load_state_dict(torch.load(run.folder / "resume.pt", weights_only=True)["learner"])
    learner.begin_episode(7, Pace())
    if name == "ppo":
        learner.learn(Step(*map(np.stack, zip(*learner.rollout, strict=True))))
    else:
        for _ in range(6):
            learner.learn(learner.buffer.sample(16))
    expected[name] = {
        "states": states,
        **{key: load_actor(path)(states) for key, path in run.snapshots.items()},
        "later actions": learner.actor(learner.tensor(states)).detach().numpy(),
        "later values": learner.estimate(states, steps.actions[:, 0]),
    }
states = expected["default"]["states"]
expected["shipped"] = {"states": states, "last": load_actor("checkpoint_actor.pth")(states)}
np.savez_compressed(
    HERE / "expected.npz",
    **{f"{name}/{key}": value for name, each in expected.items() for key, value in each.items()},
)

(HERE / "study.json").write_text(json.dumps(STUDY, indent=2) + "\n")
run_study(HERE / "study.json", HERE / "study", jobs=1)
for name in ("checkpoint_actor.pth", "settings.json", "examples/pendulum-ddpg.json"):
    shutil.copy(name, HERE)
cells = json.loads(Path("Continuous_Control.ipynb").read_text())["cells"]
code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
(HERE / "notebook_cells.json").write_text(json.dumps(code, indent=2) + "\n")
for path in [*HERE.rglob("*.png"), *HERE.rglob(".lock")]:
    path.unlink()
