"""Save an episode as a page or an animation."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from .flags import PLAYING, actor_and_settings, add_checkpoint, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "--out", dest="file", type=user_path, required=True, help="Ends in .html, .gif or .png."
    )
    parser.add_argument(
        "--steps", type=int, metavar="N", help="An animation's length; default 100."
    )
    add_settings(parser, PLAYING[1:])


def run(flags: dict[str, Any]) -> int:
    from ..show.replay import Replay, check_format

    file, steps, learner = flags.pop("file"), flags.pop("steps", None), flags.get("learner")
    kind = check_format(file, steps)
    replay = Replay(*actor_and_settings(flags), learner=learner)
    replay.save(file, steps)
    print(*replay.notes, f"{replay} saved in {file}", sep="\n")
    if kind != "html":
        print(f"It shows {replay.animation_holds(steps)}; --steps chooses how many.")
    return 0
