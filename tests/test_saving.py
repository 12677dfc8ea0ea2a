"""A file that another program holds, as scanners do on Windows."""

from pathlib import Path

import pytest
from helpers import outcome, trained

from ddpg_lab import UserError
from ddpg_lab.runs import saving
from ddpg_lab.support import files

SHORT = {"gym_id": "Pendulum-v1", "warmup_steps": 0}


def hold(monkeypatch, is_held):
    """`is_held` is asked of each rename, by the file's name and how often it was tried before."""
    rename, tried = Path.replace, []

    def replace(partial, path):
        tried.append(path.name)
        if is_held(path.name, tried.count(path.name) - 1):
            raise PermissionError(13, "Permission denied")
        return rename(partial, path)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files, "PAUSES", (0,))
    monkeypatch.setattr(saving, "CHEAP", 1000)  # so that every episode is saved


@pytest.mark.parametrize(
    "is_held",
    [
        lambda _, tries: tries % 2 == 0,
        lambda name, tries: name == "best_actor.pth" and 0 < tries < 5,
    ],
    ids=["each for a moment", "one for two episodes"],
)
def test_training_goes_on_and_saves_next_time(tmp_path, monkeypatch, is_held):
    expected = outcome(trained(tmp_path / "free", **SHORT))
    hold(monkeypatch, is_held)
    assert outcome(trained(tmp_path / "held", **SHORT)) == expected


def test_training_does_not_go_on_unsaved_for_ever(tmp_path, monkeypatch):
    hold(monkeypatch, lambda name, tries: name == "resume.pt" and tries > 0)
    with pytest.raises(UserError, match="Episodes saved: 1"):
        trained(tmp_path, episodes=100, **SHORT)
    assert (tmp_path / "train.log").read_text().count("not saved") == saving.MAX_MISSED
