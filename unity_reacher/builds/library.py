"""All that is patched to run `unityagents` 0.4.0, from 2018, on today's Python."""

import atexit
import logging
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..errors import UserError

INSTALL = "pip install grpcio protobuf\n  pip install --no-deps unityagents==0.4.0"


@cache
def patched_library() -> ModuleType:
    if not all(find_spec(name) for name in ("unityagents", "grpc", "google", "google.protobuf")):
        raise UserError(f"Unity builds need the unityagents library. Install it:\n  {INSTALL}")
    from .messages import PACKAGE, classes

    # Its generated messages do not import on protobuf 4 and later: offer ours under their name.
    messages = sys.modules[PACKAGE] = ModuleType(PACKAGE)
    unused = {"UnityToExternalServicer": object, "add_UnityToExternalServicer_to_server": None}
    vars(messages).update(classes() | unused)

    # It calls logging.basicConfig, which does nothing while the root logger has a handler.
    shield = logging.NullHandler()
    logging.root.addHandler(shield)
    try:
        library = import_module("unityagents")
    finally:
        logging.root.removeHandler(shield)

    # NumPy 2 has no float_. Only the library's own view of NumPy gets it back.
    library.environment.np = SimpleNamespace(**vars(np) | {"float_": np.float64})
    return library


def launch(executable: Path, port: int, seed: int, no_graphics: bool) -> Any:
    """The library's `UnityEnvironment`, with our launcher and communicator."""
    library = patched_library()
    from .player import Player

    player = Player(executable, port, library.rpc_communicator.UnityMessage)

    class Environment(library.UnityEnvironment):  # type: ignore[name-defined]
        def get_communicator(self, worker_id: int, base_port: int) -> Player:
            atexit.unregister(self._close)  # `UnityEnvironment` in course.py sees to that
            return player

        def executable_launcher(self, file_name: str, docker: bool, no_graphics: bool) -> None:
            player.launch(no_graphics)
            self.port = player.port

    try:
        return Environment(str(executable), seed=seed, no_graphics=no_graphics)
    except BaseException:
        player.close()
        raise
