"""Write this folder with release fd6c762. From its checkout: `PYTHONPATH=. python THIS_FILE`."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch

from ddpg import Run, load_actor, load_settings, make_env, run_study, train
from ddpg.envs import task_of
from ddpg.envs.episodes import Step, play
from ddpg.evaluation import random_policy
from ddpg.own.loading import resolve
from ddpg.runs.state import Restore
from ddpg.settings.schedules import Pace
from ddpg.variants.ppo import PPO
from ddpg.variants.table import make_learner

HERE = Path(__file__).parent
LAYERS = {"actor_layers": [8, 8], "critic_layers": [8, 8]}
SMALL = LAYERS | {"episodes": 1, "arms": 1, "buffer_size": 64, "batch_size": 16}
SMALL |= {"updates_per_step": 0.05}
RUNS = {
    "default": ({}, None),
    "ppo": ({"preset": "ppo", "rollout_steps": 498, "epochs": 1, "batch_size": 100}, None),
    "sprint": ({"preset": "sprint"}, None),
    "options": ({"preset": "td3", "noise": "parameter", "norm": "batch", "warmup_steps": 50}, None),
    "pendulum": ({"gym_id": "Pendulum-v1", "warmup_steps": 50}, None),
    "equations": ({}, f"{HERE}/equations.py:Equations"),
    "prioritised": ({"learner_params": {"alpha": 0.5}}, "examples/prioritised.py:Prioritised"),
    "d4pg": ({"learner_params": {"atoms": 11}}, "examples/d4pg.py:D4PG"),
    "sac": ({}, "examples/sac.py:SAC"),
}
STUDY = {
    "base": {
        "general_params": {"episodes": 1},
        "agent_params": LAYERS,
        "trainer_params": {"updates_per_step": 0.05},
        "env_params": {"arms": 1},
    },
    "variants": {"mine": {"learner": "equations.py:Equations"}},
    "seeds": [0],
    "test_arms": 4,
}

expected = {}
for name, (changes, learner) in RUNS.items():
    own = resolve(learner)
    run = Run.new(load_settings(out=HERE / name, **SMALL | changes))
    list(train(run, learner=own))
    env = make_env(run.settings)
    task = task_of(env, run.settings)
    steps = list(play(env, random_policy(task.action_size), 0))
    states, actions = (np.array([step[part][0] for step in steps[20:200:10]]) for part in (0, 1))
    # What some more steps make of the stored targets, moments and buffer.
    agent = make_learner(run.settings, task, own)
    Restore(agent, torch.load(run.folder / "resume.pt", weights_only=True)["learner"])
    agent.begin_episode(7, Pace())
    torch.manual_seed(7)
    if isinstance(agent, PPO):
        agent.learn(Step(*map(np.stack, zip(*agent.rollout, strict=True))))
    else:
        for step in steps[100:108]:
            agent.step(step)
    expected[name] = {
        "states": states,
        **{key: load_actor(path, learner=own)(states) for key, path in run.snapshots.items()},
        "later actions": agent.greedy(states),
        "later values": agent.estimate(states, actions),
        "later exploring": agent.act(states[:1]),
    }
np.savez_compressed(
    HERE / "expected.npz",
    **{f"{name}/{key}": value for name, each in expected.items() for key, value in each.items()},
)

old_id = SMALL | {"gym_id": "ddpg:UnityReacher-v0", "warmup_steps": 0}
list(train(Run.new(load_settings(out=HERE / "old_id", **old_id))))

course = Path("benchmarks/catalogue/agents/course")
shutil.copy(course / "ddpg_agent.py", HERE)
shutil.copy(course / "model.py", HERE)
run = Run.new(load_settings(out=HERE / "course", episodes=1, arms=1))
list(train(run, learner=f"{HERE}/ddpg_agent.py:Agent"))

(HERE / "study.json").write_text(json.dumps(STUDY, indent=2) + "\n")
run_study(HERE / "study.json", HERE / "study", jobs=1)
for pattern in ("*.png", ".lock", "train.log"):
    for path in HERE.rglob(pattern):
        path.unlink()
