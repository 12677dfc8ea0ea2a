"""A study's file: a base, named variants, a grid of values, and seeds."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from ..errors import UserError
from ..settings.loading import unknown_key
from ..settings.schema import OWN, SECTION_OF, SECTIONS, Section, Whole
from ..support.files import read_json

MAX_VARIANTS = 200
OWN_KEY_HINT = " If it is a learner's own key, name that learner in the base."
Name = Annotated[str, Field(min_length=1, max_length=60)]
Axis = Literal["episode", "steps"]
Values = Annotated[list[Any], Field(min_length=1)]


class StudyFile(Section):
    title: str = Field("Study", max_length=200)
    base: str | dict[str, Any] = "default"
    base_name: Name = "base"
    variants: dict[Name, dict[str, Any]] = Field({}, max_length=MAX_VARIANTS)
    grid: dict[str, Values | dict[str, Values]] = Field({})  # by key, or by section and key
    seeds: list[Whole] = Field([0, 1, 2, 3, 4], min_length=1, max_length=1000)
    test_arms: Whole = Field(200, ge=1, le=100_000)
    axis: Axis | None = None  # if unset, steps where the base has a budget of them

    def all_variants(self) -> dict[str, dict[str, Any]]:
        """The named variants, then one for each combination in the grid."""
        axes, variants = self._axes(), dict(self.variants)
        if (count := math.prod(map(len, axes.values()))) > MAX_VARIANTS:
            raise UserError(f"The grid has {count:,} combinations: the limit is {MAX_VARIANTS}")
        for values in product(*axes.values()) if axes else ():
            sections: dict[str, Any] = {}
            words = []
            for (section, key), value in zip(axes, values, strict=True):
                sections.setdefault(section, {})[key] = value
                words.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
            if (name := ", ".join(words)) in (*variants, self.base_name):
                raise UserError(f"The study has the variant {name!r} twice")
            variants[name] = sections
        return variants

    def _axes(self) -> dict[tuple[str, str], list[Any]]:
        axes: dict[tuple[str, str], list[Any]] = {}
        for name, held in self.grid.items():
            if isinstance(held, dict) and name in (*SECTIONS, OWN):
                axes |= {(name, key): values for key, values in held.items()}
            elif isinstance(held, list) and name in SECTION_OF:
                axes[SECTION_OF[name], name] = held
            elif isinstance(held, list) and self._names_a_learner():
                axes[OWN, name] = held  # the learner says if it has no such key
            else:
                raise UserError(f"grid: {unknown_key(name, SECTION_OF)}" + OWN_KEY_HINT)
        return axes

    def _names_a_learner(self) -> bool:
        return isinstance(self.base, dict) and "learner" in self.base


def read_study(file: Path) -> StudyFile:
    content = read_json(file)
    for key in content.keys() - StudyFile.model_fields.keys():
        if key == "learner":
            raise UserError(f"{file}: 'learner' goes in a variant, or in the base")
        raise UserError(f"{file}: {unknown_key(key, StudyFile.model_fields)}")
    try:
        study = StudyFile.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
        raise UserError(f"{file}: {place}: {problem['msg']}") from None
    if len(set(study.seeds)) < len(study.seeds):
        raise UserError(f"{file}: a seed is listed twice, and would count as new evidence")
    if study.base_name in study.variants:
        raise UserError(f"{file}: a variant has the base's name, {study.base_name!r}")
    return study
