"""The package as a newcomer gets it: in a clean environment, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import PathDistribution, distribution
from pathlib import Path

import pytest
from helpers import ROOT, SHIPPED, copy_project
from packaging.requirements import Requirement

from ddpg.support.starter import starter_files

pytestmark = pytest.mark.slow
VARIABLES = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "JUPYTER_PATH")}


def run(*command, cwd):
    options = {"cwd": cwd, "env": VARIABLES, "capture_output": True, "text": True}
    done = subprocess.run(list(map(str, command)), **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needed(package, extras, found):
    """The installed packages that this one requires, however indirectly."""
    for need in map(Requirement, package.requires or ()):
        applies = not need.marker or any(need.marker.evaluate({"extra": e}) for e in {"", *extras})
        if applies and (key := (need.name, *need.extras)) not in found:
            found[key] = distribution(need.name)
            assert need.specifier.contains(found[key].version, prereleases=True), need
            needed(found[key], need.extras, found)
    return found.values()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {f.relative_to(folder): f.read_bytes() for f in files if "__pycache__" not in f.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = copy_project(tmp_path_factory.mktemp("source"))
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built by way of the source archive, which must therefore be whole too."""
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", out, cwd=source)
    (file,) = out.glob("ddpg_reacher-*.whl")
    return file


def site(venv):
    return next(venv.glob("lib/*/site-packages"))


def installed(url, wheel, extras, venv):
    """The scripts of a new environment. What the wheel says that it needs is linked from here."""
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=venv.parent)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin" / "python"]
    run(*pip, "install", "--no-deps", f"ddpg-reacher @ {url}", cwd=venv)
    (info,) = (p for p in zipfile.Path(wheel).iterdir() if p.name.endswith(".dist-info"))
    packages = needed(PathDistribution(info), extras, {})
    for top in {file.parts[0] for package in packages for file in package.files}:
        if top not in ("..", "__pycache__"):
            (site(venv) / top).symlink_to(Path(sysconfig.get_path("purelib"), top))
    for kernel in (ROOT / "unity_reacher").rglob("*.nb[ic]"):  # to spare compiling them again
        shutil.copy(kernel, site(venv) / kernel.relative_to(ROOT))
    return venv / "bin" / "ddpg", venv / "bin" / "python"


def test_from_a_wheel_init_writes_a_notebook_that_runs(wheel, tmp_path):
    ddpg, python = installed(wheel.as_uri(), wheel, {"notebook"}, tmp_path / "venv")
    work = tmp_path / "my course"
    run(ddpg, "init", work, cwd=tmp_path)
    assert contents(work) == {place: file.read_bytes() for place, file in starter_files().items()}

    settings = json.loads((work / "settings.json").read_text())
    settings["general_params"]["episodes"] = 1
    (work / "settings.json").write_text(json.dumps(settings))
    book = work / "Continuous_Control.ipynb"
    book.write_bytes(book.read_bytes().replace(b"episodes=5", b"episodes=1"))
    notebook = "import nbclient, nbformat as f; book = f.read('Continuous_Control.ipynb', 4); "
    run(python, "-c", notebook + "nbclient.execute(book)", cwd=work)
    assert len(list(work.glob("runs/*/checkpoint_actor.pth"))) == 2  # and the subclass's
    assert len(list(work.glob("runs/*/report/Report.md"))) == 1


def test_from_a_git_url_with_no_extras_commands_and_course_code_run(source, wheel, tmp_path):
    venv = tmp_path / "venv"
    ddpg, python = installed(f"git+file://localhost{source}", wheel, set(), venv)
    starter = {"starter" / place: file.read_bytes() for place, file in starter_files().items()}
    assert contents(site(venv) / "ddpg") == contents(source / "ddpg") | starter
    run(ddpg, "replay", SHIPPED, "--out", "replay.html", cwd=tmp_path)
    assert "<script" in (tmp_path / "replay.html").read_text()

    (tmp_path / "ddpg.py").write_text("Agent = 'theirs'")
    code = "from unity_reacher import UnityEnvironment as E; from ddpg import Agent; "
    code += "print(Agent, E().reset()['ReacherBrain'].vector_observations.shape)"
    assert run(python, "-c", code, cwd=tmp_path) == "theirs (20, 33)\n"


def test_run_sh_replaces_a_broken_venv_and_the_old_name_and_retries(tmp_path):
    project = copy_project(tmp_path)
    python, requirements = project / ".venv" / "bin" / "python", project / "requirements.txt"
    python.parent.mkdir(parents=True)
    python.symlink_to(tmp_path / "uninstalled")
    python.with_name("activate").touch()
    requirements.write_text("./missing.whl")
    variables = VARIABLES | {"PYTHON": sys.executable}
    failed = subprocess.run(["./run.sh", "setup"], cwd=project, env=variables, capture_output=True)
    assert failed.returncode
    assert b"missing.whl" in failed.stderr

    old = site(project / ".venv") / "ddpg-0.1.0.dist-info"
    old.mkdir()
    (old / "METADATA").write_text("Metadata-Version: 2.1\nName: ddpg\nVersion: 0.1.0\n")
    (old / "RECORD").write_text(f"{old.name}/METADATA,,\n{old.name}/RECORD,,\n../../../bin/ddpg,,")
    python.with_name("ddpg").write_text("old")
    requirements.write_text("")
    run("./run.sh", "setup", cwd=project)
    assert not old.exists()
    assert "ddpg.__main__" in python.with_name("ddpg").read_text()
    code = "from importlib.util import find_spec as f; print(f('ddpg').origin)"
    assert run(python, "-c", code, cwd="/") == f"{project / 'ddpg' / '__init__.py'}\n"
    assert run("./run.sh", "setup", cwd=project) == ""
