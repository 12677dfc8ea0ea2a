"""Write what the course asks for: a run's Report.md, its pictures and its checkpoints."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from .flags import add_learner, only


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=user_path, metavar="RUN", help="A run's folder.")
    parser.add_argument("--out", type=user_path, metavar="DIR", required=True, help="Its folder.")
    add_learner(parser)


def run(flags: dict[str, Any]) -> int:
    only(flags, "run", "out", "learner")

    from ..show.report import write_report

    print(f"Saved {write_report(**flags)}. Write your own discussion where it says 'Your turn'.")
    return 0
