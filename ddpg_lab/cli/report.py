"""Write what the course asks for: a run's code and weights, a README and a report."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from .flags import add_learner, only


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=user_path, metavar="RUN", help="A run's folder.")
    parser.add_argument("--out", type=user_path, metavar="DIR", required=True, help="Its folder.")
    parser.add_argument("--zip", action="store_true", help="Also write DIR.zip.")
    parser.add_argument("--notebook", type=user_path, metavar="FILE.ipynb", help="Copy it in too.")
    add_learner(parser)


def run(flags: dict[str, Any]) -> int:
    only(flags, "run", "out", "learner", "notebook", "zip")

    from ..show.report import write_report, zip_hand_in

    zipped = flags.pop("zip", False)
    print(f"Saved {write_report(**flags)}")
    if zipped:
        print(f"Saved {zip_hand_in(flags['out'])}")
    return 0
