"""Compare runs: their curves, the settings that differ, and their noise-free scores."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from ..support.files import write_atomically
from .flags import add_learner, check_suffix, only


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=user_path, metavar="RUN", help="A run's folder.")
    parser.add_argument("--out", type=user_path, metavar="FILE.png", required=True, dest="file")
    parser.add_argument(
        "--by", choices=("episode", "steps"), help="The horizontal axis; default episode."
    )
    add_learner(parser, action="append")


def run(flags: dict[str, Any]) -> int:
    only(flags, "runs", "file", "by", "learner")
    check_suffix(flags["file"], ".png")

    from ..own.loading import resolve
    from ..show.compare import Comparison
    from ..support.figures import to_png

    for learner in flags.get("learner", []):
        resolve(learner)
    comparison = Comparison(flags["runs"])
    write_atomically(flags["file"], to_png(comparison.plot(flags.get("by", "episode"))))
    print(f"{comparison.markdown()}\n\nSaved {flags['file']}")
    return 0
