"""From a study's run folders to its results."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..envs import env_name
from ..errors import UserError
from ..runs.origin import learner_name, settings_used
from ..runs.run import Run
from ..support.files import read_json
from .plan import TESTED, Job, Plan
from .results import Results, Trial


def check_folder(out: Path) -> None:
    """Refuse to write over files that no study wrote."""
    if out.is_file():
        raise UserError(f"{out} is a file: choose a folder for the study")
    names = ("results.json", "results.csv", "episodes.csv", "results.md", "curves.png")
    if present := [name for name in names if (out / name).exists()]:
        try:
            Results.read(out)
        except UserError:
            raise UserError(
                f"{out} has a {present[0]} that no study wrote: choose another folder"
            ) from None


def gather(plan: Plan, failures: Mapping[Path, str]) -> Results:
    trials, notes = [], dict.fromkeys(plan.notes)
    used: dict[str, dict[str, Any]] = {}
    for job in plan.jobs:
        trial, run = _trial(job, failures.get(job.folder))
        trials.append(trial)
        if run:
            used.setdefault(job.variant, {"learner": learner_name(run)} | settings_used(run))
            said = run.about.get("notes", [])
            notes |= dict.fromkeys(f"{job.variant}: {text}" for text in said)
            notes |= {f"{job.variant}, seed {job.seed}: {t}": None for t in run.advice.values()}
    base = used.get(plan.jobs[0].variant, {})
    target = next(iter(used.values()), {}).get("solved_score")
    for name, values in used.items():
        if values["solved_score"] != target:
            notes[f"{name}: measured against the base's target, not its own solved_score."] = None
    differences = {
        name: _differences(v, base) for name, v in used.items() if v is not base and base
    }
    axis = plan.axis
    if axis == "steps" and not all(trial.steps for trial in trials if not trial.error):
        axis, notes["Shown by episode, since an earlier release counted no steps."] = (
            "episode",
            None,
        )
    return Results(
        title=plan.title,
        target=target,
        trials=trials,
        differences=differences,
        notes=list(notes),
        axis=axis,
    )


def _trial(job: Job, error: str | None) -> tuple[Trial, Run | None]:
    environment = env_name(job.settings.env_params)
    trial = Trial(variant=job.variant, seed=job.seed, environment=environment, error=error)
    if error:
        return trial, None
    try:
        run = Run(job.folder)
        if not run.history:
            raise UserError(f"{job.folder} has lost its scores: delete it, and it runs again")
        trial.test_score = round(read_json(job.folder / TESTED)["score"], 4)
    except UserError as problem:
        trial.error = str(problem)
        return trial, None
    trial.scores = [round(score, 4) for score in run.scores]
    trial.seconds = [episode.seconds for episode in run.history]
    trial.steps = [episode.steps for episode in run.history if episode.steps]
    return trial, run


def _differences(values: dict[str, Any], base: dict[str, Any]) -> str:
    other = {k: v for k, v in values.items() if k != "seed" and (k not in base or base[k] != v)}
    return ", ".join(f"{key}={value}" for key, value in other.items()) or "nothing"
