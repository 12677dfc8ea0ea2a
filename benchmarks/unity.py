"""Steps a second with 20 arms, through `unityagents` and the tests' stand-in player."""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ddpg import UnityEnvironment

STANDIN = Path(__file__).parent.parent / "tests" / "standin.py"


def steps_a_second(steps: int = 1000) -> float:
    with tempfile.TemporaryDirectory() as folder:
        build = runpy.run_path(str(STANDIN))["make_build"](folder)
        with UnityEnvironment(build) as env:
            env.reset()
            env.step(actions := np.full((20, 4), 0.3))
            began = time.perf_counter()
            for _ in range(steps):
                env.step(actions)
            return steps / (time.perf_counter() - began)


if __name__ == "__main__":
    # Protobuf chooses its implementation as it loads. The player always has the compiled one.
    script = "from benchmarks.unity import steps_a_second; print(steps_a_second())"
    slow = os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
    theirs = float(subprocess.check_output([sys.executable, "-c", script], env=slow))
    ours = steps_a_second()
    print(
        f"pure-Python protobuf {theirs:.0f}, ours {ours:.0f} steps a second: {ours / theirs:.1f} x"
    )
