"""Turning a file, a preset and overrides into checked `Settings`."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from ..errors import UserError
from ..support.files import read_json
from .presets import PRESETS
from .schema import FIELDS, PATH_KEYS, SECTION_OF, SECTIONS, Settings

RECIPE_KEYS = {key for key in SECTION_OF if SECTION_OF[key] == "agent_params"} | {
    key for key in SECTIONS["trainer_params"].model_fields if key not in ("out", "solved_score")
} - {"stop_when_solved"}


def load_settings(
    file: str | Path | None = None, preset: str | None = None, **overrides: Any
) -> Settings:
    """Settings from a file, then a preset, then overrides such as `episodes=10`.

    A preset replaces the file's whole recipe: the learner and its schedules.
    """
    values = {} if file is None else flatten(read_json(Path(file)), Path(file))
    if preset is not None:
        values = with_preset(values, preset)
    return validate(values | overrides)


def with_preset(values: Mapping[str, Any], preset: str) -> dict[str, Any]:
    if not isinstance(preset, str) or preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}")
    return {key: value for key, value in values.items() if key not in RECIPE_KEYS} | PRESETS[preset]


def flatten(sections: Mapping[str, Any], file: Path) -> dict[str, Any]:
    """The keys of all sections in one dictionary, with paths made relative to the file."""
    values = {}
    for name, section in sections.items():
        if name not in SECTIONS:
            raise UserError(f"{file}: {unknown_key(name, [*SECTIONS, *SECTION_OF])}")
        if not isinstance(section, dict):
            raise UserError(f"{file}: {name} must be an object, in {{braces}}")
        for key, value in section.items():
            if SECTION_OF.get(key) != name:
                raise UserError(f"{file}, {name}: {unknown_key(key, SECTION_OF)}")
            is_path = key in PATH_KEYS and isinstance(value, str)
            values[key] = file.absolute().parent / Path(value).expanduser() if is_path else value
    if values and "checkpoint" not in values:
        values["checkpoint"] = file.absolute().parent / FIELDS["checkpoint"].default
    return values


def validate(values: Mapping[str, Any]) -> Settings:
    if values.get("algorithm") == "ppo":  # what is left out should suit the learner
        values = {k: v for k, v in PRESETS["ppo"].items() if k in RECIPE_KEYS} | dict(values)
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for key, value in values.items():
        if key not in SECTION_OF:
            raise UserError(unknown_key(key, SECTION_OF))
        sections[SECTION_OF[key]][key] = value
    try:
        return Settings.model_validate(sections)
    except ValidationError as error:
        problems: dict[tuple[Any, ...], str] = {}
        for problem in error.errors():
            problems.setdefault(problem["loc"][:2], _explain(problem))
        raise UserError("\n".join(problems.values())) from None


def changed(settings: Settings, **overrides: Any) -> Settings:
    """A checked copy with some keys changed."""
    return validate({key: value for _, section in settings for key, value in section} | overrides)


def allowed(key: str) -> str:
    """A setting's range, in words."""
    field = FIELDS[key]
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    if field.annotation is bool:
        return "true, false"
    if key.endswith("_layers"):
        return "a list of 1 to 16 whole numbers from 1 to 65,536"
    if field.annotation not in (int, float):
        return "a path" if key in PATH_KEYS else "text"
    limits = [
        f"{words} {getattr(limit, name):,}"
        for name, words in {"ge": "from", "gt": "above", "le": "up to", "lt": "below"}.items()
        for limit in field.metadata
        if hasattr(limit, name)
    ]
    return " ".join(["a whole number" if field.annotation is int else "a number", *limits])


def _explain(problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if len(problem["loc"]) == 1:
        return f"{problem['loc'][0]}: {message}"
    section, key = problem["loc"][:2]
    return f"{section}.{key} cannot be {problem['input']!r}: {message}. Allowed: {allowed(key)}."


def unknown_key(key: str, valid: Iterable[str]) -> str:
    (nearest,) = difflib.get_close_matches(key.lower(), list(valid), n=1, cutoff=0)
    place = f" (in {SECTION_OF[nearest]})" if nearest in SECTION_OF else ""
    return f"unknown key {key!r}. Did you mean {nearest!r}{place}?"
