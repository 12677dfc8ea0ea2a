"""A study's file, and the runs that it asks for."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from ..errors import UserError
from ..settings.loading import changed, flatten, unknown_key, validate, with_preset
from ..settings.schema import Section, Settings, Whole
from ..support.files import read_json

TESTED = "test.json"  # written last, so it marks a finished run
Name = Annotated[str, Field(min_length=1, max_length=60)]


class StudyFile(Section):
    title: str = Field("Study", max_length=200)
    base: str | dict[str, Any] = "default"
    base_name: Name = "base"
    variants: dict[Name, dict[str, Any]] = Field({}, max_length=200)
    seeds: list[Whole] = Field([0, 1, 2, 3, 4], min_length=1, max_length=1000)
    test_arms: Whole = Field(200, ge=1, le=100_000)


@dataclass(frozen=True)
class Job:
    variant: str
    settings: Settings
    test_arms: int
    folder: Path

    @property
    def seed(self) -> int:
        return self.settings.general_params.seed

    @property
    def finished(self) -> bool:
        return (self.folder / TESTED).exists()


class Plan(NamedTuple):
    title: str
    target: float
    jobs: list[Job]  # the base's come first


def read_plan(file: Path, out: Path) -> Plan:
    """Check the whole study before any of it runs."""
    study = _parse(file)
    base = study.base
    if isinstance(base, str) and base.endswith(".json"):
        values = flatten(read_json(file.parent / base), file.parent / base)
    else:
        values = _apply({}, {"preset": base} if isinstance(base, str) else base, file)
    jobs = []
    for name, overrides in {study.base_name: {}, **study.variants}.items():
        try:
            chosen = _apply(values, overrides, file)
            settings = validate(chosen | {"seed": 0, "out": None, "checkpoint": "unused"})
            changed(settings, arms=study.test_arms)
            # Named by its settings: an edited variant runs again, and nothing is overwritten.
            text = f"{name}{settings.model_dump_json()}{study.test_arms}"
            slug = re.sub(r"[^a-z0-9]+", "-", name.lower())
            folder = (
                out / "runs" / f"{slug}-{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("-")
            )
            jobs += [
                Job(name, changed(settings, seed=seed), study.test_arms, folder / f"seed_{seed}")
                for seed in study.seeds
            ]
        except UserError as error:
            raise UserError(f"In {name!r}: {error}") from None
    return Plan(study.title, jobs[0].settings.trainer_params.solved_score, jobs)


def _parse(file: Path) -> StudyFile:
    content = read_json(file)
    for key in content.keys() - StudyFile.model_fields.keys():
        raise UserError(f"{file}: {unknown_key(key, StudyFile.model_fields)}")
    try:
        study = StudyFile.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{file}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    if len(set(study.seeds)) < len(study.seeds):
        raise UserError(f"{file}: a seed is listed twice, and would count as new evidence")
    if study.base_name in study.variants:
        raise UserError(f"{file}: a variant has the base's name, {study.base_name!r}")
    return study


def _apply(values: dict[str, Any], overrides: dict[str, Any], file: Path) -> dict[str, Any]:
    sections = dict(overrides)
    if "preset" in sections:
        length = {key: values[key] for key in values.keys() & {"episodes"}}
        values = with_preset(values, sections.pop("preset")) | length
    return values | flatten(sections, file)
