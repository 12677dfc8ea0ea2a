"""Train an agent, or continue a run."""

import argparse
import sys
from contextlib import closing
from typing import Any

from tqdm import tqdm

from ..errors import UserError
from ..settings.loading import changed, load_settings
from ..settings.presets import PRESETS
from ..settings.schema import FIELDS
from ..support.files import quoted, user_path
from .flags import add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="A named recipe.")
    parser.add_argument("--resume", type=user_path, metavar="DIR", help="Continue this run.")
    add_settings(parser, [key for key in FIELDS if key not in ("mode", "checkpoint")])


def run(flags: dict[str, Any]) -> int:
    from ..runs.run import Run
    from ..training import train

    episodes = None
    if "resume" in flags:
        chosen, episodes = Run(flags.pop("resume")), flags.pop("episodes", None)
        if flags:
            raise UserError(f"A resumed run keeps its settings but for --episodes: drop {[*flags]}")
        episodes = episodes and changed(chosen.settings, episodes=episodes).general_params.episodes
    else:
        chosen = Run.new(load_settings(flags.pop("settings", None), **flags))
    total = episodes or chosen.settings.general_params.episodes
    # Draw after every episode, but not before the first: a refused run shows its error alone.
    drawing: dict[str, Any] = {"delay": 1e-3, "mininterval": 0, "miniters": 1}
    try:
        with (
            closing(train(chosen, episodes)) as training,
            tqdm(total=total, initial=len(chosen.history), unit="episode", **drawing) as bar,
        ):
            for episode in training:
                bar.set_postfix(score=f"{episode.score:.2f}", refresh=False)
                bar.update(episode.episode - bar.n)
    except KeyboardInterrupt:
        if chosen.snapshots:
            print(f"To go on: ddpg train --resume {quoted(chosen.folder)}", file=sys.stderr)
        raise
    print(f"{chosen.summary()}\nSaved in {chosen.folder}")
    return 0
