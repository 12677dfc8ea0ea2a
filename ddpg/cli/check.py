"""Check your own DDPG agent, and name the line that is wrong."""

import argparse
import sys
from typing import Any

from ..errors import UserError
from .flags import only

TROUBLE = 2  # the exit status if the agent could not be checked: 1 is kept for a fault


def arguments(parser: argparse.ArgumentParser) -> None:
    text = "Its class, or a function that builds it. The file is run."
    parser.add_argument("agent", metavar="FILE.py:Name", help=text)
    parser.add_argument("--json", action="store_true", help="Print the results as JSON.")
    parser.add_argument("--arms", type=int, help="The arms that it is for (default 20).")
    parser.add_argument("--seconds", type=float, help="When to stop it (default 30).")


def run(flags: dict[str, Any]) -> int:
    from ..own.checks import check

    as_json = flags.pop("json", False)
    try:
        only(flags, "agent", "arms", "seconds")
        report = check(**flags)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return TROUBLE
    print(report.to_json() if as_json else report)
    return int(bool(report.faults))
