"""Scoring a class: every actor on the same goals of one task, and a row for every student."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from unity_reacher.paths import user_path

from ..checkpoints import load_actor
from ..envs import make_env, task_of
from ..envs.task import Task
from ..errors import UserError, muted
from ..evaluation import evaluate, random_policy, settings_for
from ..own.loading import resolve
from ..runs.actors import HoldsCritic, HoldsNoNetwork, SavedActor
from ..settings.schema import Settings
from .finding import Entry, listed
from .foreign.readings import Known
from .sameness import fingerprint, shipped
from .students import Student, students_of
from .table import Grade, Grades, some

READING = ("activation", "norm_side", "bound")
MAX_CHECKPOINTS = 200  # of one student
SIMULATOR = "UnityReacher-v0"


@dataclass(eq=False)
class Outcome:
    """What came of one file."""

    row: Grade
    weights: str | None = None  # the fingerprint of its actor
    critic: bool = False  # it holds one
    aside: bool = False  # it is sound but holds no actor, so it needs no row beside one


def grade(
    paths: str | Path | Iterable[str | Path],
    settings: Settings | None = None,
    episodes: int = 1,
    **options: Any,
) -> Grades:
    """Score every actor in these files, folders and archives, on the same goals of one task.

    `options` change the settings, as in `grade("class", arms=100)`, or say how to read every
    file, as for `load_actor`.
    """
    named = [user_path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    if not named:
        raise UserError("There is nothing to grade: name a file or a folder")
    marker = Marker(settings, episodes, options)
    with listed(named) as entries, muted():  # what a file's notes would say is in its row
        students, nobodys = students_of(entries)
        files = {student: _to_open(student) for student in students}
        queue = [file for theirs in files.values() for file in theirs[:MAX_CHECKPOINTS]]
        outcomes = {file: marker.mark(file) for file in tqdm(queue, unit="file", leave=False)}
        results = {s: [outcomes[e] for e in s.walk() if e in outcomes] for s in students}
        _remark_on_same_weights(results)
        rows = [row for s in students for row in _rows(s, results[s], files[s][MAX_CHECKPOINTS:])]
    shown, arms = {row.file for row in rows}, marker.task.arms
    critics = sum(each.critic and each.row.file not in shown for each in outcomes.values())
    return Grades(
        rows,
        marker.task.name,
        marker.target,
        arms * marker.settings.general_params.episodes,
        critics,
        marker.settings.general_params.seed,
        arms,
        tuple(entry.path for entry in nobodys),
    )


class Marker:
    """Plays files on the instructor's task. A bad option is one error, before any file is read."""

    def __init__(self, settings: Settings | None, episodes: int, options: dict[str, Any]) -> None:
        self.reading = vars(Known(**{key: options.pop(key, None) for key in READING}))
        self.learner = resolve(options.pop("learner", None))
        anyone = random_policy(1)  # which brings no task of its own
        self.settings = settings_for(anyone, settings, episodes=episodes, **options)
        with closing(make_env(self.settings)) as env:
            self.task: Task = task_of(env, self.settings)
        trainer = self.settings.trainer_params
        given = "solved_score" in trainer.model_fields_set
        self.target = trainer.solved_score if given else self.task.offers.target

    def mark(self, entry: Entry) -> Outcome:
        outcome = Outcome(Grade(entry.path, remark=entry.problem))
        if entry.checkpoint:
            try:
                actor = self._load(entry.checkpoint)
                if _named(entry.name) == {"critic"} and actor.action_size != self.task.action_size:
                    return Outcome(Grade(entry.path, remark="holds a critic"), None, True, True)
                outcome.weights, outcome.critic = fingerprint(actor), actor.with_critic
                outcome.row = self._play(actor, entry.path)
            except Exception as error:  # whatever one file does, the others get their scores
                outcome.row = Grade(entry.path, remark=_reason(entry.checkpoint, error))
                if isinstance(error, HoldsCritic | HoldsNoNetwork):
                    return Outcome(outcome.row, None, isinstance(error, HoldsCritic), True)
        return outcome

    def _load(self, file: Path) -> SavedActor:
        try:
            return load_actor(file, learner=self.learner, **self.reading)
        except UserError:
            if not self.learner:
                raise
            return load_actor(file, **self.reading)  # not everyone used that learner

    def _play(self, actor: SavedActor, path: str) -> Grade:
        theirs, ours = actor.task.get("gym_id"), self.settings.env_params.gym_id
        if actor.trained_on and (theirs or SIMULATOR) != (ours or SIMULATOR):
            raise UserError(f"is for another task: it was trained on: {actor.trained_on}")
        actor.check_sizes(self.task.state_size, self.task.action_size)
        # As a bare function, the actor has no record from which a task could be taken.
        result = evaluate(actor.__call__, self.settings, self.settings.general_params.episodes)
        (low, high), target = result.interval or (None, None), self.target
        remarks = [actor.doubt]
        if actor.trained_on not in (None, self.task.name):
            remarks.append(f"trained on: {actor.trained_on}")
        if target is not None and low is not None and high is not None and low < target < high:
            remarks.append(f"{target:g} is inside the interval: play more arms")
        reaches = None if target is None else result.score >= target
        networks, remark = "-".join(map(str, actor.widths)), "; ".join(filter(None, remarks))
        return Grade(path, networks, actor.reading, result.score, low, high, reaches, remark)


def _to_open(student: Student) -> list[Entry]:
    """The likeliest to be their result come first: those near the top, and the last of a series."""
    files = [entry for entry in student.walk() if entry.checkpoint or entry.problem]
    return sorted(files, key=lambda entry: -len(Path(entry.path).parts))[::-1]


def _remark_on_same_weights(results: dict[Student, list[Outcome]]) -> None:
    holders: dict[str, list[tuple[Student, Outcome]]] = defaultdict(list)
    for student, outcomes in results.items():
        for outcome in outcomes:
            if outcome.weights:
                holders[outcome.weights].append((student, outcome))
    for weights, alike in holders.items():
        published = [f"the shipped {shipped()[weights]}"] if weights in shipped() else []
        for student, outcome in alike:
            others = [(who, each) for who, each in alike if each is not outcome]
            others.sort(key=lambda pair: pair[0] is student)  # other students first
            if names := published + [f"{who.name}'s {each.row.file}" for who, each in others]:
                outcome.row = _remarked(outcome.row, f"the same weights as {some(names)}")


def _rows(student: Student, outcomes: list[Outcome], unopened: list[Entry]) -> list[Grade]:
    """At least one, of which exactly one counts: the best score, by their own weights if any."""
    actors = [outcome for outcome in outcomes if not outcome.aside]
    nothing = Outcome(Grade(student.entries[0].path, remark="holds no checkpoint"))
    kept = actors or outcomes[:1] or [nothing]
    best = max(kept, key=_standing)
    if not actors:
        found = [entry.name for entry in student.walk() if entry.inside is None]
        best.row = _remarked(best.row, f"found: {some(found, 8) or 'no files'}")
    if unopened:
        remark = f"the limit of {MAX_CHECKPOINTS} left {len(unopened):,} more unopened"
        best.row = _remarked(best.row, remark)
    has: dict[str, Any] = student.documents() | {
        "actor": any(o.weights or "actor" in _named(Path(o.row.file).name) for o in actors),
        "critic": any(outcome.critic for outcome in outcomes),
    }
    return [replace(o.row, student=student.name, counts=o is best, **has) for o in kept]


def _standing(outcome: Outcome) -> tuple[bool, bool, float]:
    score = outcome.row.score
    return score is not None, outcome.weights not in shipped(), score or 0.0


def _named(name: str) -> set[str]:
    return {role for role in ("actor", "critic") if role in name.lower()}


def _remarked(row: Grade, remark: str) -> Grade:
    return replace(row, remark="; ".join(filter(None, [row.remark, remark])))


def _reason(file: Path, error: Exception) -> str:
    """The error without the file's path, which the row has, or which is a temporary one."""
    if not isinstance(error, UserError | OSError):
        return f"could not be played ({type(error).__name__}: {error})"
    text = str(error).removeprefix(f"{file} ").replace(f"Cannot read {file}", "cannot be read")
    return text.replace(str(file), "it").split(" Give another file")[0].removesuffix(".")
