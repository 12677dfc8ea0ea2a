"""Timing `ddpg test` on a class as Canvas exports it: one zip, with a zip from each student."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import torch

from .layouts import LAYOUTS, q_critic, reference_actor


def saved(content: Any) -> bytes:
    torch.save(content, data := io.BytesIO())
    return data.getvalue()


def write_class(reference: Path, path: Path, students: int) -> None:
    """The public policies in turn, half of which score under 30, in each layout in turn."""
    authors = cycle(sorted(file.stem for file in (reference / "policies").glob("*.npz")))
    with ZipFile(path, "w") as export:
        for number, author, layout in zip(range(students), authors, cycle(LAYOUTS.values())):
            layers, _ = reference_actor(reference, author)
            layers[0].bias.data += 1e-4 * number  # so that no two are the same
            with ZipFile(data := io.BytesIO(), "w", ZIP_DEFLATED) as project:
                project.writestr("p2/checkpoint_actor.pth", saved(layout(layers)))
                project.writestr("p2/checkpoint_critic.pth", saved(q_critic()))
                for name in ("Continuous_Control.ipynb", "Report.md", "README.md"):
                    project.writestr(f"p2/{name}", "")
            name = f"student{number}_{1000 + number}_{50000 + number}_p2.zip"
            export.writestr(name, data.getvalue())


def main(reference: Path, students: int) -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        write_class(reference, export := Path(folder, "submissions.zip"), students)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "ddpg", "test", export], check=True)
        seconds, used = time.perf_counter() - start, os.times()
    print(f"{seconds:.0f} s by the clock; {used.children_user + used.children_system:.0f} s of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder of reference data")
    parser.add_argument("--students", type=int, default=100)
    flags = parser.parse_args()
    main(flags.reference, flags.students)
