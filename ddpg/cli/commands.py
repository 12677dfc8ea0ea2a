"""What each shell command does."""

import json
import shlex
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..envs.reacher.fidelity import against_build
from ..errors import UserError
from ..evaluation import evaluate
from ..runs.run import Run
from ..runs.weights import SavedActor, load_actor
from ..settings.loading import changed, load_settings
from ..settings.schema import Settings
from ..show.replay import Replay, check_format
from ..study import run_study
from ..training import train


def dispatch(flags: dict[str, Any]) -> int:
    """Carry out parsed flags, and return the exit code."""
    command = flags.pop("command")
    if command == "study":
        if extra := set(flags) - {"file", "out", "jobs", "ray"}:
            raise UserError(f"A study takes its settings from its file, not from {sorted(extra)}")
        results = run_study(**flags)
        print(results.markdown())
        return 1 if results.failures else 0
    if "resume" in flags:
        run, episodes = Run(flags.pop("resume")), flags.pop("episodes", None)
        if flags:
            raise UserError(f"A resumed run keeps its settings but for --episodes: drop {[*flags]}")
        return _train(
            run, episodes and changed(run.settings, episodes=episodes).general_params.episodes
        )

    as_json, file = flags.pop("json", False), flags.pop("file", None)
    assumptions = {key: flags.pop(key) for key in ("activation", "norm_side") if key in flags}
    settings = load_settings(flags.pop("settings", None), **flags)
    general = settings.general_params
    command = command or general.mode
    if command == "train":
        return _train(Run.new(settings))
    actor = load_actor(general.checkpoint, **assumptions)
    episodes = general.episodes if "episodes" in general.model_fields_set else 1
    if command == "test":
        result = evaluate(actor, settings, episodes)
        print(json.dumps(asdict(result)) if as_json else result)
    elif command == "replay":
        _replay(actor, settings, file)
    else:
        _compare(actor, settings, episodes)
    return 0


def _train(run: Run, episodes: int | None = None) -> int:
    total = episodes or run.settings.general_params.episodes
    # Draw after every episode, but not before the first: a refused run shows its error alone.
    drawing: dict[str, Any] = {"delay": 1e-3, "mininterval": 0, "miniters": 1}
    try:
        with (
            closing(train(run, episodes)) as training,
            tqdm(total=total, initial=len(run.history), unit="episode", **drawing) as bar,
        ):
            for episode in training:
                bar.set_postfix(score=f"{episode.score:.2f}", refresh=False)
                bar.update(episode.episode - bar.n)
    except KeyboardInterrupt:
        if run.snapshots:
            print(f"To go on: ddpg train --resume {shlex.quote(str(run.folder))}", file=sys.stderr)
        raise
    print(f"{run.summary()}\nSaved in {run.folder}")
    return 0


def _replay(actor: SavedActor, settings: Settings, file: Path) -> None:
    check_format(file)
    replay = Replay(actor, settings)
    replay.save(file)
    print(*replay.notes, f"{replay} saved in {file}", sep="\n")


def _compare(actor: SavedActor, settings: Settings, episodes: int) -> None:
    if not settings.env_params.unity:
        raise UserError("Name the build to compare: --unity PATH")
    on_build = evaluate(actor, settings, episodes)
    simulated = evaluate(actor, settings, unity=None, arms=max(200, on_build.arm_episodes))
    print(f"Step by step: {against_build(settings, actor)}")
    print(f"Build:        {on_build}\nSimulator:    {simulated}")
