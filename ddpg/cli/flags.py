"""The flags that several commands share. They come from the settings' schema."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..settings.loading import allowed, load_settings
from ..settings.schema import SECTIONS, Settings
from ..support.files import user_path

if TYPE_CHECKING:
    from ..runs.actors import SavedActor

PLAYING = ("episodes", "seed", *SECTIONS["env_params"].model_fields)


def add_settings(
    parser: argparse.ArgumentParser, keys: Sequence[str], hidden: bool = False
) -> None:
    """`--settings FILE`, and a flag for each key."""
    parser.add_argument("--settings", type=user_path, metavar="FILE", help="Flags override it.")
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


def add_reading(parser: argparse.ArgumentParser) -> None:
    """How a checkpoint is read."""
    parser.add_argument("--activation", help="For others' files: relu, leaky_relu, tanh, ...")
    parser.add_argument("--norm-side", help="For others' files: a norm is before or after it.")


def add_checkpoint(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", nargs="?", help="An actor's file, or a run's folder.")
    add_reading(parser)


def actor_and_settings(flags: dict[str, Any]) -> tuple["SavedActor", Settings]:
    """The checkpoint that the flags name, and where it is to play."""
    from ..runs.weights import load_actor

    reading = {key: flags.pop(key) for key in ("activation", "norm_side") if key in flags}
    settings = load_settings(flags.pop("settings", None), **flags)
    return load_actor(settings.general_params.checkpoint, **reading), settings
