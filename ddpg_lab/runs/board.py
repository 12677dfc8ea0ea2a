"""Scores and losses for TensorBoard, an optional extra."""

import math
from importlib.util import find_spec
from pathlib import Path

from ..errors import UserError
from .scores import Episode

FOLDER = "tensorboard"
TAGS = {
    "score": "score/mean",
    "lowest": "score/worst_arm",
    "highest": "score/best_arm",
    "critic_loss": "loss/critic",
    "actor_loss": "loss/actor",
    "estimate": "return/estimate",
    "earned": "return/earned",
}


def check_installed() -> None:
    if not find_spec("tensorboard"):
        raise UserError("The tensorboard setting needs TensorBoard: pip install tensorboard")


class Board:
    def __init__(self, folder: Path, history: list[Episode]) -> None:
        """It tells an open TensorBoard to forget its curves, and gives it the run's episodes."""
        from torch.utils.tensorboard import SummaryWriter

        self.writer = SummaryWriter(str(folder / FOLDER), purge_step=1)
        for episode in history:
            self.add(episode)

    def add(self, episode: Episode) -> None:
        for field, tag in TAGS.items():
            if not math.isnan(value := getattr(episode, field)):
                self.writer.add_scalar(tag, value, episode.episode)
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()
