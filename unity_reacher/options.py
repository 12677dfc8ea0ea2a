"""What can be set in the scene, with the course's values as defaults."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .errors import UserError

EPISODE_STEPS = 1001
COURSE: dict[str, Any] = {"arms": 20, "goal_size": 5.0, "goal_speed": 1.0}
LIMITS: dict[str, Any] = {
    "arms": {"ge": 1, "le": 10**5},
    "goal_size": {"gt": 0, "le": 100},
    "goal_speed": {"ge": 0, "le": 100},
}


class Options(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    arms: Annotated[int, Field(**LIMITS["arms"])]
    goal_size: Annotated[float, Field(**LIMITS["goal_size"])]
    goal_speed: Annotated[float, Field(**LIMITS["goal_speed"])]


def checked(**options: Any) -> Options:
    try:
        return Options(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]} cannot be {first['input']!r}: {first['msg']}") from None
