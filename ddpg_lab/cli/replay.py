"""Save an episode as a page or an animation."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from ..errors import UserError
from .flags import PLAYING, actor_and_settings, add_checkpoint, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint(parser)
    parser.add_argument(
        "--out", dest="file", type=user_path, required=True, help="Ends in .html, .gif or .png."
    )
    text = "How many of the episode's steps an animation shows; on the Reacher, 100 by default."
    parser.add_argument("--steps", dest="shown", type=int, metavar="N", help=text)
    add_settings(parser, PLAYING[1:])


def run(flags: dict[str, Any]) -> int:
    from ..show.replay import Replay, check_format

    if "steps" in flags:
        raise UserError("Before the command, --steps is a budget for training: put it after replay")
    file, steps, learner = flags.pop("file"), flags.pop("shown", None), flags.get("learner")
    kind = check_format(file, steps)
    replay = Replay(*actor_and_settings(flags), learner=learner)
    replay.save(file, steps)
    print(*replay.notes, f"{replay} saved in {file}", sep="\n")
    if kind != "html":
        print(f"It shows {replay.animation_holds(steps)}; --steps chooses how many.")
    return 0
