"""Train an agent, or continue a run."""

import argparse
import json
import sys
from contextlib import closing, suppress
from typing import Any

from tqdm import tqdm

from unity_reacher.paths import user_path

from ..errors import UserError
from ..settings.loading import load_settings
from ..settings.presets import PRESETS
from ..settings.schema import FIELDS, OWN
from .flags import add_learner, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="A named recipe.")
    parser.add_argument("--resume", type=user_path, metavar="DIR", help="Continue this run.")
    add_learner(parser)
    parser.add_argument(
        "--key", action="append", metavar="NAME=VALUE", help="One of your learner's own settings."
    )
    add_settings(parser, [key for key in FIELDS if key not in ("mode", "checkpoint")])


def run(flags: dict[str, Any]) -> int:
    learner, resume = flags.pop("learner", None), flags.pop("resume", None)
    if "key" in flags:
        flags[OWN] = dict(map(_own_key, flags.pop("key")))
    if resume and (extra := sorted(flags.keys() & {"out", "preset", "settings"})):
        raise UserError(f"A resumed run keeps its settings and its folder: drop --{extra[0]}")
    settings = load_settings(flags.pop("settings", None), **flags)

    from ..runs.run import Run
    from ..training import train

    chosen = Run(resume).resumed_with(settings) if resume else Run.new(settings)
    # Draw after every episode, but not before the first: a refused run shows its error alone.
    drawing: dict[str, Any] = {"delay": 1e-3, "mininterval": 0, "miniters": 1}
    try:
        with (
            closing(train(chosen, learner=learner)) as training,
            tqdm(initial=chosen.progress[0], **drawing) as bar,
        ):
            for episode in training:
                done, bar.total, bar.unit = chosen.progress
                bar.set_postfix(score=f"{episode.score:.2f}", refresh=False)
                bar.update(done - bar.n)
    except KeyboardInterrupt:
        if not chosen.is_new:
            print(f"To go on: {chosen.how_to_resume(learner or '')}", file=sys.stderr)
        raise
    print(f"{chosen.summary()}\nSaved in {chosen.folder}")
    return 0


def _own_key(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--key takes NAME=VALUE, not {text!r}")
    with suppress(ValueError):
        return name, json.loads(value)
    return name, value
