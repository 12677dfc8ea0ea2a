"""The playground's physics and its server. test_browser.py plays with it."""

import json
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from helpers import ROOT, SHIPPED
from hypothesis import given
from hypothesis import strategies as st

from ddpg_lab import UserError, load_actor
from ddpg_lab.show.replay.playground import FARTHEST, Move, Playground
from ddpg_lab.show.replay.server import Server
from unity_reacher.simulator import physics
from unity_reacher.simulator.env import VectorReacher

RUN = ROOT / "tests" / "format_1" / "default"
START = physics.at_rest(np.array([40]), np.array([1.0]))[0].tolist()


@pytest.fixture(scope="module")
def playground():
    return Playground({"shipped": SHIPPED, "untrained": RUN / "snapshots" / "untrained.pth"})


@pytest.fixture(scope="module")
def server(playground):
    server = Server(playground)
    yield server
    server.stop()


def played(playground, state=START, rounds=1, **move):
    """The points and rewards of the last 25 steps, and the last state."""
    for _ in range(rounds):
        answer = playground.advance(Move(state=state, steps=25, **move))
        state = answer["state"]
    return np.reshape(answer["points"], (-1, 3, 3)), np.array(answer["rewards"]), state


def ask(address, body=None):
    url = urlsplit(address)
    connection = HTTPConnection(url.netloc, timeout=30)
    connection.request("GET" if body is None else "POST", url.path, body)
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def test_left_alone_it_is_the_simulator(playground):
    env, actor = VectorReacher(1), load_actor(SHIPPED)
    states, _ = env.reset(options={"observations": [START]})
    for _ in range(25):
        states, *_ = env.step(actor(states))
    np.testing.assert_allclose(played(playground)[2], states[0], atol=0.01)


def test_each_control_has_its_effect(playground):
    calm, paid, state = played(playground, rounds=2)
    assert paid.all()
    assert not played(playground, state, rounds=4, actor=1)[1].all()
    assert played(playground, goal_size=40)[1].all()
    assert not played(playground)[1].all()

    still, *_ = played(playground, state, goal=(-3, 6), goal_speed=0)
    np.testing.assert_allclose(still[:, 2], [(-3, -1, 6)] * 25)
    pulled, *_ = played(playground, state, pull=(5, -5, 5))
    assert np.linalg.norm(pulled[-1, 1] - (5, -5, 5)) < 1

    calm, *_ = played(playground, state)
    for trouble in ({"shove": True}, {"noise": 2}):
        assert np.abs(played(playground, state, **trouble)[0] - calm).max() > 1


PLACE = st.floats(-FARTHEST, FARTHEST)


@given(st.lists(st.tuples(st.booleans(), st.none() | st.tuples(PLACE, PLACE, PLACE)), max_size=12))
def test_no_handling_breaks_the_arm(playground, handling):
    state = START
    for shove, pull in handling:
        answer = playground.advance(Move(state=state, steps=2, shove=shove, pull=pull, noise=2))
        state, (elbow, hand, _) = answer["state"], np.reshape(answer["points"][-1], (3, 3))
        assert np.linalg.norm(hand - elbow) == pytest.approx(6, abs=1)


def test_another_task_is_refused():
    with pytest.raises(UserError, match="not Gymnasium Pendulum-v1"):
        Playground(SHIPPED, gym_id="Pendulum-v1")


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ("{}", 200, "rewards"),
        ("nonsense", 400, "Invalid JSON"),
        ('{"steps": 1000}', 400, "steps"),
        ('{"actor": 2}', 400, "no actor 2"),
        (json.dumps({"state": [0] * 33}), 400, "unit quaternion"),
        (" " * 10_001, 413, "10,000 bytes"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_server_answers_or_says_why_not(server, body, status, words):
    found, text = ask(server.address, body)
    assert found == status
    assert words in text


def test_the_server_needs_its_whole_address(server):
    assert ask(server.address[:-1])[0] == ask(server.address[:-1], "{}")[0] == 404


def test_a_port_that_cannot_be_had_is_named(playground, server):
    for port, words in ((server.server_address[1], "in use"), (70_000, "0 to 65535")):
        with pytest.raises(UserError, match=f"port {port}: .*{words}"):
            Server(playground, port)


@pytest.mark.slow
def test_the_command_serves_a_runs_snapshots_on_loopback_until_ctrl_c():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "ddpg_lab",
        "play",
        str(RUN),
        "--no-browser",
        "--goal-size",
        "3",
    ]
    command += ["--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(command, preexec_fn=as_in_a_terminal, **pipes) as process:
        try:
            address = re.search(r"http\S+", process.stdout.readline())[0]
            sockets = psutil.Process(process.pid).net_connections()
            assert [each.laddr for each in sockets] == [("127.0.0.1", port)]
            _, page = ask(address)
            assert re.findall(r'default: ([\w, ]+)"', page)[-2:] == ["last, best", "untrained"]
            assert '"value": 3.0' in page
            assert "127.0.0.1" not in page  # through a tunnel, it has another address
        finally:
            process.send_signal(signal.SIGINT)
        (said,) = process.communicate(timeout=30)[1].splitlines()
        assert "plays on: built-in simulator (goal size 3" in said
    assert process.returncode == 0
