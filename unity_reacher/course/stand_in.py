"""What `import unityagents` gives to course code that is run without that library.

sys.modules.update(stand_in.modules())
"""

from importlib import import_module
from types import ModuleType
from typing import Any

from ..errors import UserError

PARTS = "brain", "environment", "exception"
ERRORS = "UnityException", "UnityEnvironmentException", "UnityActionException"
HOMES = {
    "UnityEnvironment": ".environment",
    "BrainInfo": ".simulated",
    "BrainParameters": ".simulated",
}


def modules(**replaced: Any) -> dict[str, ModuleType]:
    """`unityagents` and its parts, by name. Each has all its names, and those in `replaced`."""
    module = ModuleType("unityagents")
    names = dict.fromkeys((*ERRORS, "UnityTimeOutException"), UserError) | {"AllBrainInfo": dict}
    vars(module).update(names | replaced, __all__=[*names, *HOMES], __getattr__=_on_first_use)
    vars(module).update(dict.fromkeys(PARTS, module), __path__=[])
    return {"unityagents": module} | {f"unityagents.{part}": module for part in PARTS}


def _on_first_use(name: str) -> Any:
    """The simulator's compiler is slow to import."""
    if name not in HOMES:
        raise AttributeError(f"module 'unityagents' has no attribute {name!r}")
    return getattr(import_module(HOMES[name], __package__), name)
