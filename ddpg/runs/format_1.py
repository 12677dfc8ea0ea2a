"""What release 0.1 stored: runs without a record of their own, and checkpoints without probes."""

import csv
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ..agent import Agent
from ..envs import env_name
from ..envs.episodes import Step
from ..errors import UserError
from ..settings.loading import read_stored
from ..settings.schema import Settings
from ..variants.td3 import Twins
from . import tensors
from .scores import Episode

COLUMNS = Episode._fields[:9]


def read_history(scores: Path, resume: Path) -> list[Episode]:
    """From the saved state. The table may be a few episodes ahead of it, or all that is left."""
    history: list[Episode] = []
    with suppress(UserError):
        history = [Episode(*row) for row in tensors.load(resume)["history"]]
    try:
        table = _read_table(scores) if scores.exists() else []
    except UserError:
        if history:
            return history
        raise
    return history + table[len(history) :]


def _read_table(path: Path) -> list[Episode]:
    """As we wrote it, or as a spreadsheet saved it: other separators, sorted, with empty rows."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    try:
        rows = csv.DictReader(lines, dialect=csv.Sniffer().sniff(lines[0], ",;\t"))
        numbers = sorted(
            [float(row[name].replace(",", ".") or "nan") for name in COLUMNS]
            for row in rows
            if any(row.values())
        )
        if [row[0] for row in numbers] == list(range(1, len(numbers) + 1)):
            return [Episode._make([int(number), *rest, None]) for number, *rest in numbers]
    except (LookupError, AttributeError, ValueError, csv.Error):
        pass
    columns = ", ".join(COLUMNS)
    raise UserError(f"{path} is damaged: it needs a row for each episode, under {columns}")


def restore(learner: Any, state: dict[str, Any]) -> None:
    """An agent's networks were one list, of the actor and a list of critics."""
    if isinstance(learner, Agent):
        for key, actor, critic in (
            ("networks", learner.actor, learner.critic),
            ("targets", learner.target_actor, learner.target_critic),
        ):
            critics = critic if isinstance(critic, Twins) else Twins([critic])
            torch.nn.ModuleList([actor, critics]).load_state_dict(state[key])
        rows = state["buffer"]["rows"].numpy()
        learner.buffer.rows[: len(rows)], learner.buffer.added = rows, state["buffer"]["added"]
        learner.steps, learner.updates = state["steps"], state["updates"]
    else:
        learner.actor.load_state_dict(state["actor"])
        learner.critic.load_state_dict(state["critic"])
        learner.rollout = [Step(*(column.numpy() for column in step)) for step in state["rollout"]]
    for name in ("actor_optimizer", "critic_optimizer"):
        optimizer = getattr(learner, name)
        moments = {
            index: {key: torch.as_tensor(value).contiguous() for key, value in each.items()}
            for index, each in state[name]["state"].items()
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def settings_beside(checkpoint: Path, environment: str) -> Settings | None:
    """The settings of the run in whose folder a checkpoint lies."""
    folder = checkpoint.absolute().parent
    folder = folder.parent if folder.name == "snapshots" else folder
    if (folder / "run.json").exists():
        with suppress(UserError):
            settings = read_stored(folder / "settings.json")
            if env_name(settings.env_params) == environment:
                return settings
    return None


def task_named(environment: str) -> dict[str, Any]:
    """What the name of an environment tells of its settings."""
    if environment.startswith("Gymnasium "):
        return {"gym_id": environment.removeprefix("Gymnasium ")}
    goal = re.search(r"\(goal size (\S+), speed (\S+)\)$", environment)
    return {"goal_size": float(goal[1]), "goal_speed": float(goal[2])} if goal else {}
