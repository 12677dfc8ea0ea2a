"""Runs side by side: their curves, the settings that differ, and their noise-free scores."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from unity_reacher.paths import user_path

from ..errors import UserError
from ..evaluation import evaluate
from ..runs.curve import axis
from ..runs.origin import learner_name, settings_used
from ..runs.run import ABOUT, Run, is_run
from ..runs.scores import first_at, solved_at
from ..support.figures import MAX_CURVES, Plot
from ..support.tables import markdown_table
from .plots import curves

HEADER = "run", "learner", "episodes", "first at target", "solved at", "noise-free", "measured on"


def find_runs(folder: str | Path = "runs") -> list[Path]:
    """The runs in a folder, at any depth, the newest first."""
    found = [about.parent for about in user_path(folder).rglob(ABOUT) if is_run(about.parent)]
    return sorted(found, key=lambda run: (run / ABOUT).stat().st_mtime, reverse=True)


class Comparison:
    def __init__(self, runs: Iterable[Run | str | Path]) -> None:
        folders = list(dict.fromkeys(user_path(os.fspath(run)).absolute() for run in runs))
        if not 1 <= len(folders) <= MAX_CURVES:
            raise UserError(f"Choose 1 to {MAX_CURVES} runs, not {len(folders)}")
        top = os.path.commonpath([folder.parent for folder in folders])
        self.runs = {folder.relative_to(top).as_posix(): Run(folder) for folder in folders}

    def plot(self, by: str = "episode") -> Plot:
        places = list(dict.fromkeys(run.environment for run in self.runs.values()))
        targets = {run.target for run in self.runs.values()}
        named = {
            name + (f" ({run.environment})" if len(places) > 1 else ""): run
            for name, run in self.runs.items()
        }
        title = "Training scores" + (f"; {places[0]}" if len(places) == 1 else "")
        scores = {name: run.scores for name, run in named.items()}
        steps = None if by == "episode" else {k: list(axis(run, by)) for k, run in named.items()}
        return curves(scores, title, targets.pop() if len(targets) == 1 else None, steps)

    def scores(self) -> str:
        """A Markdown table. Each last actor plays its own task, on the same fresh goals."""
        rows = [
            (
                name,
                learner_name(run),
                len(run.history),
                "no target" if run.target is None else first_at(run.scores, run.target) or "never",
                solved_at(run.scores, run.target) or "no",
                _noise_free(run),
                run.environment,
            )
            for name, run in self.runs.items()
        ]
        return markdown_table(HEADER, rows)

    def differences(self) -> str:
        """A Markdown table of the settings that differ, among those that had an effect."""
        used = {name: settings_used(run) for name, run in self.runs.items()}
        keys = [
            key
            for key in dict.fromkeys(key for values in used.values() for key in values)
            if len({repr(values[key]) for values in used.values() if key in values}) > 1
        ]
        if not keys:
            return "No setting differs." if len(used) > 1 else ""
        header = ["run", *keys]
        rows = [[name, *(values.get(k, "–") for k in keys)] for name, values in used.items()]
        if len(keys) > len(used):  # the longer way runs down the page
            header, *rows = map(list, zip(["setting", *keys], *rows, strict=True))
        return markdown_table(header, rows)

    def markdown(self) -> str:
        return f"{self.scores()}\n\n{self.differences()}".rstrip()


def _noise_free(run: Run) -> str:
    try:
        return _tested(run.checkpoint, run.checkpoint.stat().st_mtime_ns)
    except FileNotFoundError:
        return "not tested: it has no checkpoint"
    except UserError as error:
        return f"not tested: {error}"


@lru_cache(256)
def _tested(checkpoint: Path, version: int) -> str:
    result = evaluate(checkpoint)
    margin = f" ± {result.interval[1] - result.score:.2f}" if result.interval else ""
    return f"{result.score:.2f}{margin}"
