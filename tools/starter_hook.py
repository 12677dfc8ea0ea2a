"""The build hook that puts the files for `ddpg init` into a wheel."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Starter(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # which reads them in the checkout
            return
        starter = runpy.run_path(str(Path(self.root, "ddpg_lab", "support", "starter.py")))
        for place, file in starter["starter_files"]().items():
            build_data["force_include"][str(file)] = (
                f"ddpg_lab/{starter['PACKED']}/{place.as_posix()}"
            )
