"""Unity builds, through the real `unityagents` and a stand-in player."""

import ast
import gc
import json
import os
import signal
import socket
import threading
from contextlib import closing
from importlib.metadata import files

import numpy as np
import psutil
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics
from helpers import SHIPPED, python, tiny, trained, wait_for
from standin import journal, make_build

from ddpg_lab import UnityEnvironment, UserError, evaluate, make_env
from ddpg_lab.envs.episodes import play
from unity_reacher.builds import library, messages, player
from unity_reacher.builds.finding import find_player

BRAIN, STILL = "ReacherBrain", np.zeros((20, 4))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(player, "PATIENCE", 40)


@pytest.fixture
def build(tmp_path):
    return make_build(tmp_path)


def running(build):
    return [
        pid
        for pid in journal(build, "pid")
        if psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    ]


def described(message):
    fields = {(f.number, f.name, f.type, f.label, f.type_name) for f in message.field}
    nested = {inner.name: described(inner) for inner in message.nested_type}
    return fields, nested, message.options.map_entry


def test_our_messages_equal_those_in_the_wheel():
    theirs = FileDescriptorProto()
    for file in files("unityagents"):
        if file.name.endswith("_pb2.py"):
            keywords = (
                n for n in ast.walk(ast.parse(file.read_text())) if isinstance(n, ast.keyword)
            )
            call = next(k.value for k in keywords if k.arg == "serialized_pb")
            theirs.MergeFromString(call.args[0].value.encode("latin1"))
    ours = FileDescriptorProto.FromString(
        messages.classes()["Header"].DESCRIPTOR.file.serialized_pb
    )
    used = [m for m in theirs.message_type if m.name != "EngineConfigurationProto"]
    assert {m.name: described(m) for m in ours.message_type} == {m.name: described(m) for m in used}
    assert {e.name: list(e.value) for e in ours.enum_type} == {
        e.name: list(e.value) for e in theirs.enum_type
    }
    assert f"{theirs.package}.{theirs.service[0].name}" == messages.SERVICE


def test_it_is_the_real_library_and_it_leaves_the_process_alone(build):
    code = f"""
import logging, sys, numpy, ddpg_lab
ddpg_lab.UnityEnvironment().reset()
print("unityagents" in sys.modules)
env = ddpg_lab.UnityEnvironment({str(build)!r})
print(type(env.reset()["ReacherBrain"]).__module__, logging.root.level, logging.root.handlers)
print(hasattr(numpy, "float_"), "torch" in sys.modules)"""
    assert python("-c", code).stdout == "False\nunityagents.brain 30 []\nFalse False\n"


def test_without_the_library_the_error_has_the_line_that_installs_it(build, monkeypatch):
    library.patched_library.cache_clear()
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install --no-deps unityagents==0\.4\.0"):
        UnityEnvironment(build)


def test_rerunning_a_cell_works_and_leaks_no_player(build):
    env = UnityEnvironment(build)
    env.close()
    for _ in range(2):  # the second time without close()
        env = UnityEnvironment(build)
        assert len(env.reset()[BRAIN].agents) == 20
    gc.collect()
    assert len(running(build)) == 1
    env.close()
    assert not running(build)


def test_two_at_once_keep_their_own_data(build, tmp_path):
    with UnityEnvironment(build) as a, UnityEnvironment(make_build(tmp_path / "b", arms=1)) as b:
        a.reset(), b.reset()
        for _ in range(20):
            assert len(a.step(STILL)[BRAIN].agents) == 20
            assert len(b.step(STILL[0])[BRAIN].agents) == 1


def test_a_killed_player_is_an_error_and_not_a_silence(build):
    with UnityEnvironment(build) as env:
        env.reset()
        os.kill(running(build)[0], signal.SIGKILL)
        with pytest.raises(UserError, match="exit code -9"):
            env.step(STILL)


def test_a_silent_player_is_given_up(tmp_path, monkeypatch):
    build = make_build(tmp_path, fault="slow")
    with UnityEnvironment(build) as env:
        env.reset(), env.step(STILL)
        monkeypatch.setattr(player, "PATIENCE", 0.2)
        with pytest.raises(UserError, match=r"silent for 0\.2 s\.\nIts log ends"):
            env.step(STILL)
        assert not running(build)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fault": "crash"}, r"(?s)code 7\.\nIts log ends:.*DllNotF.*It printed:.*Segmentation"),
        ({"fault": "loader"}, r"exit code 1\.\nIt printed:\nerror while loading .*libGL"),
        ({"fault": "handshake"}, "exit code 3"),
        ({"version": "API-5"}, "Reacher.x86_64 speaks API-5.* needs Udacity's build"),
        ({"version": "1.5.0"}, "Reacher.x86_64 speaks a later.* needs Udacity's build"),
        ({"continuous": False}, "continuous actions"),
    ],
)
def test_a_player_that_cannot_serve_says_why_and_is_gone(tmp_path, options, words):
    build = make_build(tmp_path, **options)
    with pytest.raises(UserError, match=words):
        make_env(tiny(unity=build))
    assert not running(build)


@pytest.mark.parametrize("fault", ["window", "quit"])
def test_a_closed_window_is_a_clear_error(tmp_path, fault):
    with UnityEnvironment(make_build(tmp_path, fault=fault)) as env:
        env.reset(), env.step(STILL)
        with pytest.raises(UserError, match="window closed"):
            env.step(STILL)


def test_an_interrupted_step_closes_the_player_and_reset_relaunches_it(tmp_path):
    build = make_build(tmp_path, fault="slow")
    with UnityEnvironment(build) as env:
        env.reset(config={"goal_speed": 0}), env.step(STILL)
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            env.step(STILL + 1)
        signal.signal(signal.SIGINT, previous)
        assert not running(build)
        with pytest.raises(UserError, match=r"reset\(\) starts a new one"):
            env.step(STILL)
        seen = env.reset()[BRAIN].vector_observations
        assert seen[0, [0, 32]].tolist() == [0, 0]  # at its start, and config holds


@pytest.mark.slow
def test_the_player_survives_a_kernel_interrupt_but_not_the_scripts_end(build):
    code = f"""
import os, signal, time, ddpg_lab
signal.signal(signal.SIGINT, lambda *_: None)
env = ddpg_lab.UnityEnvironment({str(build)!r})
env.reset()
os.killpg(0, signal.SIGINT)
time.sleep(0.5)
print(len(env.step()["ReacherBrain"].agents))"""
    done = python("-c", code, start_new_session=True)
    assert (done.returncode, done.stdout) == (0, "20\n")
    wait_for(lambda: not running(build), 5)


def test_a_taken_port_is_avoided_and_only_loopback_is_served(build):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        with UnityEnvironment(build, base_port=port - 2, worker_id=2) as env:
            assert env.port != port
            listing = "net_connections" if psutil.version_info >= (6,) else "connections"
            served = [c.laddr for c in getattr(psutil.Process(), listing)() if c.status == "LISTEN"]
            hosts = {address.ip for address in served if address.port == env.port}
            assert hosts
            assert hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    with UnityEnvironment(build, base_port=port - 2, worker_id=2) as env:
        assert env.port == port


def test_odd_paths_work(tmp_path):
    build = make_build(tmp_path / "my.apps [1] $x", "Reacher.x86_64")
    assert {find_player(p) for p in (build, build.with_suffix(""), build.parent, f" {build} ")} == {
        build
    }
    with UnityEnvironment(build) as env:
        assert env.brain_names == [BRAIN]


@pytest.mark.parametrize(
    ("system", "file", "given"),
    [
        ("linux", "R.x86", "R"),
        ("darwin", "R.app/Contents/MacOS/R", "R.app"),
        ("darwin", "R.app/Contents/MacOS/other", "R"),
        ("win32", "R.exe", "R"),
    ],
)
def test_each_system_finds_its_own_player_and_refuses_the_others(tmp_path, system, file, given):
    build = make_build(tmp_path, file)
    assert find_player(tmp_path / given, system) == build
    with pytest.raises(UserError, match=r"is a build for .* Download the one for"):
        find_player(tmp_path / given, "win32" if system == "linux" else "linux")


def test_files_that_cannot_start_name_the_cure(build):
    build.chmod(0o644)
    with pytest.raises(UserError, match=r"chmod \+x"):
        UnityEnvironment(build)
    build.chmod(0o755)
    build.write_bytes(b"MZ\x90\x00")
    with pytest.raises(UserError, match="build for Windows"):
        UnityEnvironment(build)
    build.write_bytes(b"junk")
    with pytest.raises(UserError, match="whole Unity build"):
        UnityEnvironment(build)


@pytest.mark.parametrize("watching", [False, True])
def test_settings_reach_the_player(build, watching):
    make_env(tiny(unity=build, seed=9, goal_size=7, window=watching, real_time=watching)).close()
    assert ({"-nographics", "-batchmode"} <= set(journal(build, "argv")[0])) != watching
    assert journal(build, "training")[-1] != watching
    assert journal(build, "seed") == [9]
    assert journal(build, "parameters")[-1] == {"goal_size": 7, "goal_speed": 1}


def test_the_first_reset_holds(build):
    with UnityEnvironment(build) as env:
        info = env.reset(train_mode=False, config={"goal_speed": 3})[BRAIN]
    assert info.vector_observations[0, 32] == 3
    assert journal(build, "training")[-1] is False


@pytest.mark.parametrize("exempt", ["", "no_proxy", "no_grpc_proxy"])
def test_a_proxy_is_not_dialled(build, monkeypatch, exempt):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        if exempt:
            monkeypatch.setenv(exempt, "intranet.invalid")
        with UnityEnvironment(build) as env:
            assert len(env.reset()[BRAIN].agents) == 20


def test_a_nan_reward_counts_as_zero_with_one_warning(tmp_path, capsys):
    build = make_build(tmp_path, fault="reward", arms=2, scene_steps=5)
    assert evaluate(lambda states: states[:, :4], unity=build).score == (5 + 3) / 2
    said = capsys.readouterr().err
    assert said.count("counts as 0") == said.count(str(build)) == 1


def test_a_nan_observation_is_blamed_on_the_build(tmp_path):
    build = make_build(tmp_path, fault="observation", scene_steps=5)
    with pytest.raises(UserError, match=r"Reacher\.x86_64 sent NaN .* observation 1 of agent 19"):
        trained(tmp_path / "run", unity=build)


@pytest.mark.parametrize(("task", "name"), [("Posts", "reacher"), ("Counters", None)])
def test_only_the_reacher_says_that_it_is(tmp_path, task, name):
    with closing(make_env(tiny(unity=make_build(tmp_path, task=task)))) as env:
        assert env.metadata.get("task") == name


def test_gymnasiums_wrappers_work_and_lose_no_step(tmp_path):
    build = make_build(tmp_path, scene_steps=3)
    with closing(RecordEpisodeStatistics(NormalizeObservation(make_env(tiny(unity=build))))) as env:
        env.reset()
        steps = [env.step(STILL) for _ in range(8)]
    assert [step[1][0] for step in steps] == [1, 1, 1, 0] * 2
    assert [step[4]["episode"]["r"][0] for step in steps if step[3].all()] == [3, 3]
    assert abs(steps[-1][0][0, 32]) < 0.5  # a constant 1, less its mean


def test_another_task_with_agents_that_finish_at_different_times(tmp_path):
    build = make_build(tmp_path, task="Counters", arms=3)
    with closing(make_env(tiny(unity=build))) as env:
        steps = list(play(env, lambda states: (1 + states[:, :2]) / 8, 0))
    assert sum(step.rewards * step.scored for step in steps).tolist() == [3, 4, 5]
    assert np.argwhere([step.terminated for step in steps]).tolist() == [[2, 0], [4, 2]]
    # An end repeats the state before it. The next step is idle, and pays nothing.
    assert [step.next_states[0, 1] for step in steps] == [1, 2, 2, 1, 2]
    assert [step.rewards[0] for step in steps] == [1, 1, 1, 0, 1]
    assert steps[3].next_states[0, 2:].tolist() == [0, 0]
    for step in steps:
        assert step.next_states[:, 0].tolist() == [0, 1, 2]
        moved = step.usable & ~step.ended
        np.testing.assert_array_equal(step.next_states[moved, 2:], step.actions[moved])
    run = trained(tmp_path / "run", unity=build, updates_per_step=1)
    assert run.scores == [4, 4, 4]
    assert "Unity build Reacher.x86_64" in (run.folder / "run.json").read_text()


def test_neither_a_reset_nor_a_time_limits_hidden_state_is_learned_from(tmp_path):
    with closing(make_env(tiny(unity=make_build(tmp_path, task="Counters", arms=3)))) as env:
        steps = list(play(env, lambda states: states[:, :2], 0))
    assert np.argwhere([~step.usable for step in steps]).tolist() == [[3, 0], [3, 1], [4, 1]]


def test_the_scenes_own_time_limit_ends_every_episode(tmp_path):
    build = make_build(tmp_path, task="Counters", arms=3, scene_steps=2)
    assert evaluate(lambda states: states[:, :2], unity=build, episodes=2).score == 2


@pytest.mark.slow
@pytest.mark.parametrize("arms", [1, 20])
def test_the_shipped_checkpoint_gets_its_simulator_score(tmp_path, shell, arms):
    build = make_build(tmp_path, task="Arms", arms=arms)
    _, out, _ = shell("test", SHIPPED, "--unity", build, "--json")
    result = json.loads(out)
    assert (result["arm_episodes"], result["environment"]) == (arms, "Unity build Reacher.x86_64")
    assert result["score"] == pytest.approx(evaluate(SHIPPED, arms=200).score, abs=0.5 / arms**0.5)


@pytest.mark.slow
def test_compare_reports_steps_and_scores(tmp_path, shell):
    code, out, _ = shell("compare", SHIPPED, "--unity", make_build(tmp_path, task="Arms"))
    assert code == 0
    assert "20,000 steps: 100.00% predicted" in out
    assert out.count("score 39.") == 2


def test_compare_refuses_another_task(tmp_path, shell):
    code, _, said = shell("compare", SHIPPED, "--unity", make_build(tmp_path, task="Counters"))
    assert code == 1
    assert "is not the Reacher" in said
