"""Score a checkpoint without noise."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from .flags import PLAYING, actor_and_settings, add_checkpoint, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument("--json", action="store_true", help="Print the result as JSON.")
    add_settings(parser, PLAYING)


def run(flags: dict[str, Any]) -> int:
    from ..evaluation import evaluate

    as_json, episodes = flags.pop("json", False), flags.pop("episodes", 1)
    result = evaluate(*actor_and_settings(flags), episodes)
    print(json.dumps(asdict(result)) if as_json else result)
    return 0
