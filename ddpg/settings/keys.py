"""The keys that a learner brings."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ..errors import UserError
from .schema import Section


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
