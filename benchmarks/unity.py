"""Steps a second with 20 arms, through `unityagents` and the tests' stand-in player."""

import os
import runpy
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import grpc
import numpy as np

from ddpg_lab import UnityEnvironment
from unity_reacher.builds.library import patched_library
from unity_reacher.builds.messages import PACKAGE, SERVICE, classes

STANDIN = Path(__file__).parent.parent / "tests" / "standin.py"
RIVALS = {  # whose communicator, and which protobuf
    "ours": ("ours", "upb"),
    "the library on pure-Python protobuf": ("library", "python"),
    "our communicator on pure-Python protobuf": ("ours", "python"),
}


def stock_environment(build: Path) -> Any:
    """The library with its own launcher and communicator, but listening on loopback only."""
    library, message = patched_library(), classes()["UnityMessage"]
    message.__module__ = PACKAGE  # it pickles every message

    def serve(servicer: Any, server: grpc.Server) -> None:
        exchange = grpc.unary_unary_rpc_method_handler(
            servicer.Exchange, message.FromString, message.SerializeToString
        )
        handler = grpc.method_handlers_generic_handler(SERVICE, {"Exchange": exchange})
        server.add_generic_rpc_handlers([handler])
        bind = server.add_insecure_port
        server.add_insecure_port = lambda address: bind(address.replace("[::]", "127.0.0.1"))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with patch.object(library.rpc_communicator, "add_UnityToExternalServicer_to_server", serve):
        return library.UnityEnvironment(str(build), base_port=port)


def steps_a_second(communicator: str, steps: int = 1000) -> float:
    with tempfile.TemporaryDirectory() as folder:
        build = runpy.run_path(str(STANDIN))["make_build"](folder, task="Arms")
        env = UnityEnvironment(build) if communicator == "ours" else stock_environment(build)
        env.reset()
        env.step(actions := np.full((20, 4), 0.3))
        began = time.perf_counter()
        for _ in range(steps):
            env.step(actions)
        seconds = time.perf_counter() - began
        env.close()
        return steps / seconds


def in_new_process(communicator: str, protobuf: str) -> float:
    """Protobuf chooses its implementation as it loads. The player always has the compiled one."""
    script = f"from benchmarks.unity import *; print(steps_a_second({communicator!r}))"
    variables = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": protobuf}
    return float(subprocess.check_output([sys.executable, "-c", script], env=variables))


if __name__ == "__main__":
    rounds = [{name: in_new_process(*how) for name, how in RIVALS.items()} for _ in range(5)]
    speeds = {name: statistics.median(taken[name] for taken in rounds) for name in RIVALS}
    for name, speed in speeds.items():
        print(f"{name}: {speed:.0f} steps a second; ours is {speeds['ours'] / speed:.1f} x")
