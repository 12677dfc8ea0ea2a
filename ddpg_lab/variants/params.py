"""From the settings to a learner's `params`."""

from dataclasses import asdict, make_dataclass
from typing import Any

import ddpg.agent

from ..envs.task import Traits
from ..settings.schema import FIELDS, AgentParams, Settings

_LESSONS = asdict(ddpg.agent.Params())
_KEYS = [*AgentParams.model_fields, "device", "noise_floor", "goal_size", "goal_speed"]
# The lesson's, and those that the options read.
Params: Any = make_dataclass(
    "Params",
    [(key, Any, FIELDS[key].default) for key in _KEYS if key not in _LESSONS],
    bases=(ddpg.agent.Params,),
)
Params.__module__ = __name__


def params_for(settings: Settings, traits: Traits) -> Any:
    values = {key: value for key, value in settings.flat().items() if key in _KEYS}
    values["hand_to_goal"] = values["hand_to_goal"] and traits.features
    return Params(**values)


def edited_defaults() -> dict[str, Any]:
    """Those that a reader has changed in the lesson's `Params`."""
    return {key: v for key, v in _LESSONS.items() if key in FIELDS and v != FIELDS[key].default}


class Option(ddpg.agent.Agent):
    """A subclass that changes one thing, and reads the settings for it from `params`."""

    params: Any
