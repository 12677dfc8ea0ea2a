"""TD3 with its paper's recipe on HalfCheetah: noise-free scores after 50,000 and 100,000 steps."""

import argparse
import tempfile
from pathlib import Path

from ddpg_lab import Run, evaluate, load_settings, train

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=range(5))
    for seed in parser.parse_args().seeds:
        with tempfile.TemporaryDirectory() as folder:
            file = "examples/halfcheetah-td3.json"
            run = Run.new(load_settings(file, seed=seed, out=Path(folder)))
            for episodes in (50, 100):  # of 1,000 steps
                *_, last = train(run, episodes)
                test = evaluate(run, arms=10)
                print(f"seed {seed}, {episodes},000 steps, {last.seconds:.0f} s: {test}")
