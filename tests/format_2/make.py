"""Write this folder with release 74555a9. From its checkout: `PYTHONPATH=. python THIS_FILE`."""

import json
import shutil
from pathlib import Path

import numpy as np
import torch

from ddpg import Run, load_actor, load_settings, make_env, run_study, train, write_report
from ddpg.envs import task_of
from ddpg.envs.episodes import Step, play
from ddpg.evaluation import random_policy
from ddpg.runs import saving
from ddpg.runs.state import Restore
from ddpg.settings.schedules import Pace
from ddpg.study.plan import read_plan
from ddpg.variants.own import resolve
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
    "options": ({"preset": "td3", "noise": "pink", "n_step": 2, "warmup_steps": 50}, None),
    "pendulum": ({"gym_id": "Pendulum-v1"}, None),
    "mine": ({"n_step": 3}, "mine.py:Mine"),
    "gentle": ({}, "mine.py:Gentle"),
    "prioritised": ({}, "prioritised.py:Prioritised"),
    "d4pg": ({}, "d4pg.py:D4PG"),
    "sac": ({}, "sac.py:SAC"),
}
STUDY = {
    "base": {
        "general_params": {"episodes": 1},
        "agent_params": LAYERS,
        "trainer_params": {"updates_per_step": 0.05},
        "env_params": {"arms": 1},
    },
    "variants": {"mine": {"learner": "mine.py:Mine"}},
    "seeds": [0],
    "test_arms": 4,
}
PRESETS = "hand-to-goal classic deep-critic td3 ppo sprint hard one-arm best".split()
PLANNED = {
    "seeds": [0],
    "variants": {name: {"preset": name} for name in PRESETS}
    | {
        "bare": {"agent_params": {"algorithm": "ppo"}},
        "gym": {"env_params": {"gym_id": "Pendulum-v1"}},
        "gym ppo": {"agent_params": {"algorithm": "ppo"}, "env_params": {"gym_id": "Pendulum-v1"}},
        "sac": {"learner": "sac.py:SAC"},
    },
}

for name in ("settings.json", *Path("examples").glob("*.py")):
    shutil.copy(name, HERE)
expected = {}
for name, (changes, learner) in RUNS.items():
    own = resolve(learner and str(HERE / learner))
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


def interrupt(env, learner, settings, number, *rest):
    if number == 4:
        raise KeyboardInterrupt
    return usual(env, learner, settings, number, *rest)


# Ctrl-C in episode 4, with the state saved only after episode 1, as a large buffer has it.
from ddpg import training

usual, training.train_episode, saving.SAVING_SHARE = training.train_episode, interrupt, 1e-9
try:
    list(train(Run.new(load_settings(out=HERE / "interrupted", **SMALL | {"episodes": 5}))))
except KeyboardInterrupt:
    training.train_episode = usual

report = write_report(HERE / "default", HERE / "hand-in")
lines = report.read_text("utf-8").splitlines()
words = iter(["It hardly rose, in one episode.", "I chose *small* networks.", "Next: wider ones."])
report.write_text("\n".join(next(words) if "Your turn" in x else x for x in lines) + "\n", "utf-8")

(HERE / "study.json").write_text(json.dumps(STUDY, indent=2) + "\n")
run_study(HERE / "study.json", HERE / "study", jobs=1)
(HERE / "planned.json").write_text(json.dumps(PLANNED, indent=2) + "\n")
folders = [job.folder.parent.name for job in read_plan(HERE / "planned.json", HERE / "none").jobs]
(HERE / "planned.txt").write_text("\n".join(folders) + "\n")
cells = json.loads(Path("Continuous_Control.ipynb").read_text())["cells"]
code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
(HERE / "notebook_cells.json").write_text(json.dumps(code, indent=2) + "\n")
for pattern in ("*.png", "*.gif", ".lock"):
    for path in HERE.rglob(pattern):
        if path.parent.name != "hand-in" or path.suffix == ".gif":
            path.unlink()
