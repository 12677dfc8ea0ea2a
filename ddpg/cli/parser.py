"""The command line: `python -m ddpg`, or `ddpg` once installed."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import UserError
from ..settings.loading import allowed
from ..settings.presets import PRESETS
from ..settings.schema import FIELDS, SECTIONS

PLAYING = ("episodes", "seed", *SECTIONS["env_params"].model_fields)
TRAINING = tuple(key for key in FIELDS if key not in ("mode", "checkpoint"))


def make_parser() -> argparse.ArgumentParser:
    # Only flags that were given reach the namespace, so that the rest come from the file.
    quiet: dict[str, Any] = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
    parser = argparse.ArgumentParser(
        "ddpg",
        description="DDPG on the Unity Reacher. With no command, --settings FILE does what its "
        "mode says. `ddpg train --help` lists the flags that override the file.",
        **quiet,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", title="commands")

    def command(name: str, summary: str, keys: Sequence[str]) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, **quiet)
        _add_settings(sub, keys)
        return sub

    train = command("train", "Train an agent, or continue a run.", TRAINING)
    train.add_argument("--resume", type=Path, metavar="DIR", help="Continue this run.")
    for each in (parser, train):
        each.add_argument("--preset", choices=PRESETS, help="A named recipe.")
    _add_settings(parser, list(FIELDS), hidden=True)

    test = command("test", "Score a checkpoint without noise.", PLAYING)
    for each in (parser, test):
        each.add_argument("--json", action="store_true", help="Print a test's result as JSON.")
    replay = command("replay", "Save an episode as a page or an animation.", PLAYING[1:])
    replay.add_argument(
        "--out", dest="file", type=Path, required=True, help="A name ending in .html, .gif or .png."
    )
    compare = command("compare", "Compare a Unity build with the simulator.", PLAYING)
    for each in (test, replay, compare):
        each.add_argument("checkpoint", nargs="?", help="An actor's file, or a run's folder.")
        each.add_argument("--activation", help="For others' files: relu (default), leaky_relu, ...")
        each.add_argument("--norm-side", help="For others' files: before (default) or after it.")

    study = command("study", "Run variants x seeds, and compare them.", ())
    study.add_argument("file", type=Path, help="The study's JSON file.")
    study.add_argument("--out", type=Path, metavar="DIR", required=True, help="Its folder.")
    study.add_argument("--jobs", type=int, metavar="N", help="Local runs at once (default: cores).")
    study.add_argument("--ray", metavar="ADDRESS", help="Run on this Ray cluster instead.")
    return parser


def _add_settings(
    parser: argparse.ArgumentParser, keys: Sequence[str], hidden: bool = False
) -> None:
    if keys:
        parser.add_argument("--settings", type=Path, metavar="FILE", help="Flags override it.")
    for name, section in SECTIONS.items():
        group = parser.add_argument_group(name)
        for key, field in section.model_fields.items():
            options: dict[str, Any] = {"metavar": "X"}
            if field.annotation is bool:
                options = {"action": argparse.BooleanOptionalAction}
            elif key.endswith("_layers"):
                options["nargs"] = "+"
            text = f"{field.description} ({allowed(key)}; default {field.default})"
            if key in keys:
                flag = "--" + key.replace("_", "-")
                group.add_argument(flag, help=argparse.SUPPRESS if hidden else text, **options)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()
    flags = vars(parser.parse_args(argv))
    if not flags["command"] and "settings" not in flags:
        parser.error("give a command, or --settings FILE")
    try:
        from .commands import dispatch  # torch takes seconds to load, and --help needs none

        return dispatch(flags)
    except (UserError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
