"""The package as a newcomer gets it: in a clean environment, far from the checkout."""

import json
import subprocess
import sys

from helpers import copy_project
from PIL import Image


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_and_a_git_url_install_and_work(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command compiles torch
    source, scripts = copy_project(tmp_path / "source"), tmp_path / "venv" / "bin"
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step, cwd=source)
    run(sys.executable, "-m", "build", "--wheel", cwd=source)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip = [scripts / "python", "-m", "pip"]

    (wheel,) = source.glob("dist/*.whl")
    for name, target in {"wheel": wheel, "git": f"git+{source.as_uri()}"}.items():
        work = tmp_path / name
        work.mkdir()
        pins = ["--constraint", source / "requirements.txt"]  # which install nothing by themselves
        run(*pip, "install", "--no-compile", *pins, target, cwd=work)
        run(scripts / "ddpg", "train", "--episodes", 1, "--out", "run", cwd=work)
        tested = run(scripts / "python", "-m", "ddpg", "test", "run", "--json", cwd=work)
        assert json.loads(tested)["arm_episodes"] == 20
        for file in ("replay.html", "replay.gif"):
            run(scripts / "ddpg", "replay", "run", "--out", file, cwd=work)
        assert "requestAnimationFrame" in (work / "replay.html").read_text()
        assert Image.open(work / "replay.gif").n_frames > 50
        run(*pip, "uninstall", "--yes", "ddpg", cwd=work)
        assert not (scripts / "ddpg").exists()
