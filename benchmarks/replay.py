"""The size and cost of each form of replay of the shipped actor, and the playground's pace."""

import tempfile
import time
from pathlib import Path

from .timing import pin_one_core

pin_one_core()

from ddpg_lab import load_settings  # noqa: E402
from ddpg_lab.show.replay import FORMATS, Replay  # noqa: E402
from ddpg_lab.show.replay.playground import Move, Playground  # noqa: E402
from unity_reacher.simulator.env import STEPS_PER_SECOND  # noqa: E402

SHIPPED, STEPS = "checkpoint_actor.pth", 1000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for suffix in FORMATS:
            file, began = Path(folder, f"replay{suffix}"), time.perf_counter()
            Replay(SHIPPED).save(file)
            print(
                f"{suffix:6}{file.stat().st_size / 1e6:4.1f} MB{time.perf_counter() - began:5.1f} s"
            )
    playground, began = Playground({"shipped": SHIPPED}, load_settings()), time.perf_counter()
    for _ in range(STEPS):
        playground.advance(Move())
    pace = STEPS / (time.perf_counter() - began) / STEPS_PER_SECOND
    print(f"The playground could step at {pace:.0f} times real time")
