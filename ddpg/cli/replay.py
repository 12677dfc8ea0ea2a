"""Save an episode as a page or an animation."""

import argparse
from typing import Any

from ..support.files import user_path
from .flags import PLAYING, actor_and_settings, add_checkpoint, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "--out", dest="file", type=user_path, required=True, help="Ends in .html, .gif or .png."
    )
    add_settings(parser, PLAYING[1:])


def run(flags: dict[str, Any]) -> int:
    from ..show.replay import Replay, check_format

    file = flags.pop("file")
    check_format(file)
    replay = Replay(*actor_and_settings(flags))
    replay.save(file)
    print(*replay.notes, f"{replay} saved in {file}", sep="\n")
    return 0
