"""The keys that a learner brings, and a record of those that it reads."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ValidationError

from ..errors import UserError
from .schema import Section

Model = TypeVar("Model", bound=BaseModel)


class Keys(Section):
    """A learner's own settings. Subclass it inside the learner, with a default for each key."""


def own_keys(keys: type[Keys], given: Mapping[str, Any], learner: str) -> Keys:
    for key in given.keys() - keys.model_fields.keys():
        known = ", ".join(keys.model_fields) or "none; was a learner meant to be named?"
        raise UserError(f"learner_params: {learner} has no key {key!r}. Its keys: {known}")
    try:
        return keys.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, ["learner_params", *problem["loc"]]))
        raise UserError(f"{place}: {problem['msg']}") from None


class _Watched:
    def __init__(self, section: BaseModel) -> None:
        self._section = section

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        value = vars(self)[key] = getattr(self._section, key)
        return value

    def __repr__(self) -> str:
        return repr(self._section)


def watched(section: Model) -> Model:
    """The same values. `vars` of the result holds the keys that have been read."""
    return cast(Model, _Watched(section))
