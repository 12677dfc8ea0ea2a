"""The simulator against data recorded in Unity: the figures of docs/simulator.md."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from ddpg import evaluate
from ddpg.envs.episodes import Policy
from ddpg.envs.reacher.fidelity import against_recording
from ddpg.evaluation import random_policy
from ddpg.support.tables import markdown_table

ACTIVATIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "identity": lambda x: x}


def layered_policy(reference: Path, entry: dict[str, Any]) -> Policy:
    layers = dict(np.load(reference / "policies" / entry["file"]))

    def policy(x: np.ndarray) -> np.ndarray:
        for k, name in enumerate(entry["activations"]):
            x = ACTIVATIONS[name](x @ layers[f"W{k}"].T + layers[f"b{k}"])
        return x.clip(-1, 1)

    return policy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    folder = parser.parse_args().reference
    print(against_recording(folder / "unity_recording.npz"))
    print("Random actions:", evaluate(random_policy(4), arms=2000))
    rows = [
        (
            f"{entry['source']['repo'].split('/')[0]}, {entry['algorithm']}",
            entry["unity_score"],
            entry["unity_arm_episodes"] or "training, with noise",
            f"{evaluate(layered_policy(folder, entry), arms=200).score:.2f}",
        )
        for entry in json.loads((folder / "policies" / "index.json").read_text())
    ]
    print(markdown_table(("policy", "in Unity", "over arm-episodes", "simulator, 200 arms"), rows))
