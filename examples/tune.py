"""Search for settings with Optuna, for any learner and task. It needs `pip install optuna`.

    python examples/tune.py runs/tune --settings mine.json --range tau 0.001 0.3

Repeat the command to go on after a kill, or with more --trials.
"""

import argparse
import inspect
import math
import sqlite3
import statistics
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import TypeAdapter

import ddpg_lab
from ddpg_lab.own.loading import resolve
from ddpg_lab.settings.schema import FIELDS, Settings

RANGES = [["actor_lr", "1e-4", "1e-2"], ["critic_lr", "1e-4", "1e-2"]]
STAGES = 10  # at which a trial is held against the others
FRESH_SEEDS = 1001, 1002, 1003


def settings_with(flags: argparse.Namespace, params: dict, **more: object) -> Settings:
    """A key that is not one of ours is the learner's own."""
    own = {key: value for key, value in params.items() if key not in FIELDS}
    chosen = {key: value for key, value in params.items() if key in FIELDS}
    return ddpg_lab.load_settings(flags.settings, learner_params=own, **chosen, **more)


def is_whole(key: str, learner: str | None, ends: list[str]) -> bool:
    """By the key's own type. If a learner's key has none, by how its range is written."""
    if key in FIELDS:
        return "integer" in str(TypeAdapter(FIELDS[key].annotation).json_schema())
    if learner and (taken := inspect.signature(resolve(learner)).parameters.get(key)):
        if taken.annotation is int:
            return True
        if taken.annotation is float or isinstance(taken.default, float):
            return False
    return all(end.lstrip("-").isdigit() for end in ends)


def distribution(key: str, learner: str | None, ends: list[str]) -> BaseDistribution:
    try:
        low, high = map(float, ends)
        if not math.isfinite(high - low):
            raise ValueError("its ends must be finite")
        if is_whole(key, learner, ends):
            return IntDistribution(math.ceil(low), math.floor(high), log=low > 0)
        return FloatDistribution(low, high, log=low > 0)
    except ValueError as error:
        raise ddpg_lab.UserError(f"--range {key} {' '.join(ends)}: {error}") from None


def objective(flags: argparse.Namespace, ranges: dict, trial: optuna.Trial) -> float:
    for key, each in ranges.items():
        suggest = trial.suggest_int if isinstance(each, IntDistribution) else trial.suggest_float
        suggest(key, each.low, each.high, log=each.log)
    run = ddpg_lab.Run.new(
        settings_with(flags, trial.params, out=flags.out / f"trial_{trial.number}")
    )
    stage, scores = 0, []
    with closing(ddpg_lab.train(run, learner=flags.learner)) as training:
        for episode in training:
            scores.append(episode.score)
            done, total, _ = run.progress
            if STAGES * done // total > stage:
                stage = STAGES * done // total
                trial.report(statistics.mean(scores), stage)
                scores = []
                if done < total and trial.should_prune():
                    raise optuna.TrialPruned
    return ddpg_lab.evaluate(run, learner=flags.learner).score


def search(flags: argparse.Namespace) -> optuna.Study:
    asked = [settings_with(flags, {}).model_dump_json(), flags.learner, flags.range]
    ranges = {key: distribution(key, flags.learner, ends) for key, *ends in flags.range or RANGES}
    # A path is no URL: in one, a ? would end the folder's name.
    connection = {"creator": partial(sqlite3.connect, flags.out / "trials.db")}
    study = optuna.create_study(
        study_name="tune",
        storage=optuna.storages.RDBStorage("sqlite:///trials.db", engine_kwargs=connection),
        load_if_exists=True,
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
    )
    if study.best_trials and study.user_attrs["asked"] != asked:
        raise ddpg_lab.UserError(f"{flags.out} holds another search: choose a new folder")
    study.set_user_attr("asked", asked)
    for killed in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(killed.number, state=TrialState.FAIL)
        study.enqueue_trial(killed.params)
    study.sampler = optuna.samplers.TPESampler(seed=len(study.trials))
    ended = study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    tried = partial(objective, flags, ranges)
    study.optimize(tried, flags.trials - len(ended), catch=ddpg_lab.UserError)
    if not study.best_trials:
        raise ddpg_lab.UserError("No trial could finish: see the errors above")
    return study


def test(flags: argparse.Namespace, winner: optuna.trial.FrozenTrial, seed: int) -> float:
    """The best of many trials was partly lucky, so it is trained again on a seed that is new."""
    out = flags.out / f"trial_{winner.number}_seed_{seed}"
    settings = settings_with(flags, winner.params, seed=seed, out=out)
    run = ddpg_lab.Run(out) if (out / "run.json").exists() else ddpg_lab.Run.new(settings)
    list(ddpg_lab.train(run, learner=flags.learner))
    result = ddpg_lab.evaluate(run, learner=flags.learner, seed=seed)
    print(f"Fresh seed {seed}: {result}")
    return result.score


def tune(flags: argparse.Namespace) -> None:
    winner = search(flags).best_trial
    print(f"Trial {winner.number} won, with {winner.value:.2f}: {winner.params}")
    mean = statistics.mean(test(flags, winner, seed) for seed in FRESH_SEEDS)
    file, partial_file = flags.out / "best.json", flags.out / ".best.partial"
    text = settings_with(flags, winner.params).model_dump_json(indent=2, exclude_unset=True)
    partial_file.write_text(text + "\n", "utf-8")
    partial_file.replace(file)
    print(f"Its mean on fresh seeds is {mean:.2f}. Its settings are in {file}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder of the search")
    parser.add_argument("--settings", type=Path, help="the task, the length, and all that is fixed")
    parser.add_argument("--learner", metavar="FILE.py:Class")
    parser.add_argument("--trials", type=int, default=20, help="in all")
    parser.add_argument("--range", nargs=3, action="append", metavar=("KEY", "LOW", "HIGH"))
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(flags.out / ".lock", timeout=0):
            tune(flags)
    except Timeout:
        raise ddpg_lab.UserError(f"{flags.out} is in use: another process searches there") from None


if __name__ == "__main__":
    try:
        main()
    except ddpg_lab.UserError as error:
        sys.exit(f"error: {error}")
