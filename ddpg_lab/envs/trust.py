"""A Unity build is a program, and so is the module in a Gymnasium id such as `module:Task-v0`.

A run or checkpoint names its own task, but it may come from anyone. So its program is started only
if this user has named that program before.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from unity_reacher.paths import quoted

from ..errors import UserError, as_typed, in_notebook
from ..settings.schema import EnvParams


def remember(params: EnvParams) -> None:
    """The user has named this environment."""
    if flag := _flag(params):
        with suppress(OSError):  # then they will be asked to name it again
            _mark(flag).parent.mkdir(parents=True, exist_ok=True)
            _mark(flag).touch()


def check(params: EnvParams, source: Path) -> None:
    if (flag := _flag(params)) and not _mark(flag).exists():
        key, value = (
            ("unity", params.unity.absolute()) if params.unity else ("gym_id", params.gym_id)
        )
        simulator = "unity=None" if in_notebook() else "--simulator"
        said = (
            f"{source} names a program as its environment, and you have not run that one before. "
            f"If you trust it, name it yourself: {as_typed(key, value)}"
        )
        if params.unity:
            said += f". To test on the built-in simulator instead: {simulator}"
        raise UserError(said)


def _flag(params: EnvParams) -> str | None:
    if params.unity:
        return f"--unity {quoted(params.unity.absolute())}"
    return f"--gym-id {quoted(params.gym_id)}" if params.gym_id and ":" in params.gym_id else None


def _mark(flag: str) -> Path:
    return user_state_path("ddpg") / "named" / hashlib.sha256(flag.encode()).hexdigest()
