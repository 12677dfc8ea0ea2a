"""Run variants x seeds, and compare them."""

import argparse
from typing import Any

from ..errors import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="The study's JSON file.")
    parser.add_argument("--out", metavar="DIR", required=True, help="Its folder.")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="Local runs at once (default: cores)."
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="Run on this Ray cluster instead.")


def run(flags: dict[str, Any]) -> int:
    from ..study import run_study

    if extra := set(flags) - {"file", "out", "jobs", "ray"}:
        raise UserError(f"A study takes its settings from its file, not from {sorted(extra)}")
    results = run_study(**flags)
    print(results.markdown())
    return 1 if results.failures else 0
