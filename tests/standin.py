"""A stand-in for a Unity player: a real process that speaks API-4, with our simulator behind it.

It has the real player's faults. It reads nothing from its first reset, obeys `http_proxy`, prints
little but a banner, and exits without a word when its window is closed.
"""

import json
import os
import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np

ROOT, BRAIN = Path(__file__).parent.parent, "ReacherBrain"
LAUNCHER = """#!{python}
import os, sys
os.environ.pop("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", None)
sys.path[:0] = {paths!r}
import standin
standin.run(**{options!r})
"""


def make_build(folder, name="Reacher.x86_64", **options):
    """An executable that the library can launch. It keeps a journal beside itself."""
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    paths = [str(ROOT / "tests"), str(ROOT)]
    path.write_text(LAUNCHER.format(python=sys.executable, paths=paths, options=options))
    path.chmod(0o755)
    return path


def journal(build, key):
    lines = Path(f"{build}.journal").read_text().splitlines()
    return [entry[key] for entry in map(json.loads, lines) if key in entry]


class Arms:
    """The Reacher. Beside `done` stands the first observation of the next episode."""

    sizes = (33, 1, 4)

    def __init__(self, arms):
        self.arms, self.parameters = arms, {"goal_size": 5.0, "goal_speed": 1.0}

    def reset(self, rng):
        from unity_reacher.simulator.env import VectorReacher

        self.env = VectorReacher(self.arms, **self.parameters)
        self.env.np_random = rng
        return self.infos(self.env.reset()[0], np.zeros(self.arms), False)

    def step(self, actions):
        seen, rewards, _, ended, _ = self.env.step(actions)
        return self.infos(self.env.reset()[0] if ended[0] else seen, rewards, bool(ended[0]))

    def infos(self, seen, rewards, done):
        pairs = enumerate(zip(seen.tolist(), rewards.tolist(), strict=True))
        return [info(-100 - i, row, reward, done, done) for i, (row, reward) in pairs]


class Posts(Arms):
    """Arms that never move. Without the simulator, the player starts several times sooner."""

    def reset(self, rng):
        self.steps = 0
        return self.step(None)

    def step(self, actions):
        self.steps += 1
        seen = np.zeros((self.arms, 33))
        seen[:, 0], seen[:, 32] = self.steps - 1, self.parameters["goal_speed"]
        return self.infos(seen, np.ones(self.arms), False)


class Counters:
    """Another task. Agent k ends after 3 + k steps: by its time limit if k is odd.

    It sees (k, its step, its last action), earns 1 a step, and is listed in a new order each time.
    """

    sizes = (2, 2, 2)

    def __init__(self, arms):
        self.arms, self.parameters = arms, {}

    def reset(self, rng):
        self.rng, self.age, self.order = rng, [0] * self.arms, list(range(self.arms))
        return [info(k, [k, 0, 0, 0], 0, False, False) for k in self.order]

    def step(self, actions):
        infos = {}
        for k, action in zip(self.order, actions, strict=True):
            self.age[k] = (self.age[k] + 1) % (3 + k)
            done = self.age[k] == 0
            infos[k] = info(k, [k, self.age[k], *action], 1, done, done and k % 2 == 1)
        self.order = self.rng.permutation(self.arms).tolist()
        return [infos[k] for k in self.order]


def info(agent, seen, reward, done, timed_out):
    return {
        "id": agent,
        "stacked_vector_observation": seen,
        "reward": reward,
        "done": done,
        "max_step_reached": timed_out,
    }


def run(arms=20, task="Posts", fault="", version="API-4", continuous=True, scene_steps=0):
    def note(**entry):
        with Path(f"{sys.argv[0]}.journal").open("a") as file:
            print(json.dumps(entry), file=file)

    def flag(name):
        return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else None

    note(pid=os.getpid(), argv=sys.argv[1:])
    if fault == "loader":  # before any of Unity's code runs
        sys.exit("error while loading shared libraries: libGL.so.1")
    print("Mono path[0] = 'Reacher_Data/Managed'", flush=True)
    log = Path(flag("-logFile") or Path(sys.argv[0]).with_name("Player.log"))
    log.write_text("Initialize engine version\n" * 200)
    if fault == "crash":
        log.write_text(log.read_text() + "DllNotFoundException: grpc_csharp_ext\n")
        print("Segmentation fault", file=sys.stderr)
        sys.exit(7)

    released = version[0].isdigit()  # ML-Agents 1.0 and later
    port = flag("--mlagents-port" if released else "--port")
    if not port:
        time.sleep(600)  # it plays by itself
    world = globals()[task](arms)
    classes = runpy.run_path(ROOT / "unity_reacher/builds/messages.py")["classes"]()
    message = classes["UnityMessage"]
    call = grpc.insecure_channel(f"localhost:{port}").unary_unary(
        f"/communicator_objects.UnityToExternal{'Proto' * released}/Exchange",
        message.SerializeToString,
        message.FromString,
    )

    def exchange(**output):
        try:
            reply = call(message(header={"status": 200}, unity_output=output))
        except grpc.RpcError:
            if "rl_initialization_output" in output:
                time.sleep(600)  # nobody answers, so it plays by itself
            reply = SimpleNamespace(header=SimpleNamespace(status=400))
        if reply.header.status != 200:
            os._exit(0)
        return reply.unity_input

    brain = {
        "brain_name": BRAIN,
        "brain_type": 2,
        "vector_observation_size": world.sizes[0],
        "num_stacked_vector_observations": world.sizes[1],
        "vector_action_size": world.sizes[2],
        "vector_action_descriptions": [""] * world.sizes[2],
        "vector_action_space_type": int(continuous),
        "vector_observation_space_type": 1,
    }
    greeting = {
        "name": "ReacherAcademy",
        "version": version,
        "brain_parameters": [brain],
        "environment_parameters": {"float_parameters": world.parameters},
    }
    seed = exchange(rl_initialization_output=greeting).rl_initialization_input.seed
    note(seed=seed)
    if fault == "handshake":
        os._exit(3)
    rng, steps, order = np.random.default_rng(seed), 0, exchange().rl_input
    order.environment_parameters.Clear()
    order.is_training = True
    while True:
        if order.command == 1:
            world.parameters |= order.environment_parameters.float_parameters
            note(training=order.is_training, parameters=world.parameters)
            infos, steps = world.reset(rng), 0
        else:
            steps += 1
            infos = world.step([list(a.vector_actions) for a in order.agent_actions[BRAIN].value])
        if steps == 2:
            if fault == "window":
                os._exit(0)
            if fault == "quit":
                call(message(header={"status": 400}))
            if fault == "slow":
                time.sleep(30)
            if fault == "observation":
                infos[-1]["stacked_vector_observation"][1] = np.nan
        if fault == "reward" and steps in (2, 3):
            infos[-1]["reward"] = np.nan
        output = classes["UnityRLOutput"](global_done=0 < scene_steps <= steps)
        for each in infos:
            output.agentInfos[BRAIN].value.add(**each)
        order = exchange(rl_output=output).rl_input
