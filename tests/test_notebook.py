"""The notebook in a real kernel, and its publishing."""

import base64
import io
import json
import threading

import nbformat
import psutil
import pytest
from helpers import ROOT, python, tiny, wait_for
from nbclient import NotebookClient
from PIL import Image
from standin import journal, make_build

from ddpg import Run
from ddpg.settings.presets import CLASSIC
from tools import docs

NAME = "Continuous_Control.ipynb"


def execute(project, change=lambda cells: cells):
    notebook = nbformat.read(project / NAME, as_version=4)
    notebook.cells = change(notebook.cells)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": project}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    return json.dumps(outputs, ensure_ascii=False)


def configure(project, settings):
    (project / "settings.json").write_text(settings.model_dump_json())


def published(project):
    paths = [*project.glob("*.pth"), project / "Report.md", *project.glob("results/**/*.*")]
    return {path.relative_to(project).as_posix(): path.read_bytes() for path in paths}


def test_a_short_run_with_every_cell_run_twice_touches_only_runs(project):
    before = published(project)
    (project / "settings.json").write_text('{"general_params": {"episodes": 2}}')
    shown = execute(project, lambda cells: [twin(c, n) for c in cells for n in "ab"])
    first, second = (Run(folder) for folder in (project / "runs").iterdir())
    assert len(first.scores) == 2
    assert first.scores == second.scores
    assert "Not solved yet" in shown
    assert published(project) == before


def twin(cell, suffix):
    return nbformat.from_dict(cell | {"id": cell.id + suffix})


def test_one_setting_moves_it_to_a_unity_build(project, tmp_path):
    build = make_build(tmp_path, arms=3, scene_steps=200)
    configure(project, tiny(unity=build, episodes=2))
    shown = execute(project)
    assert "3 arms, each with 33 observations" in shown
    assert "Environment: Unity build Reacher.x86_64" in shown
    assert not any(map(psutil.pid_exists, journal(build, "pid")))


def test_it_runs_on_another_task(project):
    configure(project, tiny(gym_id="Pendulum-v1"))
    assert "Environment: Gymnasium Pendulum-v1" in execute(project)


def test_an_interrupt_keeps_the_run_and_resume_continues_it(project):
    configure(project, tiny(episodes=5000, out=project / "mine"))
    log = project / "mine" / "train.log"

    def interrupt():
        wait_for(lambda: log.exists() and "episode 3:" in log.read_text())
        for child in psutil.Process().children(recursive=True):
            if "ipykernel_launcher" in child.cmdline():
                child.send_signal(2)

    threading.Thread(target=interrupt, daemon=True).start()
    assert "Interrupted. To go on, set RESUME" in execute(project)
    kept = Run(project / "mine").scores
    assert 3 <= len(kept) < 5000

    def resumed(cells):
        ids = [cell.id for cell in cells]
        settings = cells[ids.index("settings")]
        settings.source = settings.source.replace("RESUME = None", "RESUME = 'mine'")
        return [*cells[: ids.index("settings") + 1], cells[ids.index("train")]]

    configure(project, tiny(episodes=len(kept) + 2))
    execute(project, resumed)
    assert Run(project / "mine").scores[:-2] == kept


@pytest.mark.parametrize(("episodes", "solved"), [(1, False), (100, True)])
def test_publishing_takes_everything_from_one_solved_run(project, episodes, solved):
    before = published(project)
    configure(project, tiny(episodes=episodes, solved_score=0, updates_per_step=0.01))
    done = python("-m", "tools.publish", cwd=project)
    after = published(project)
    if not solved:
        assert "Nothing was published" in done.stderr
        assert after == before
        return
    assert done.returncode == 0, done.stderr
    (run,) = map(Run, (project / "runs").iterdir())
    for name in ("checkpoint_actor.pth", "checkpoint_critic.pth"):
        assert after[name] == (run.folder / name).read_bytes()
    assert after["results/replay.gif"] != before["results/replay.gif"]
    for page in (NAME, "Report.md", "README.md"):
        assert run.summary().split(". Environment")[0] in (project / page).read_text()


def test_the_committed_notebook_is_executed_small_and_moves_without_scripts():
    assert (ROOT / NAME).stat().st_size <= 3_000_000
    notebook = nbformat.read(ROOT / NAME, as_version=4)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    data = [output.get("data", {}) for cell in code for output in cell.outputs]
    images = [
        Image.open(io.BytesIO(base64.b64decode(d["image/png"]))) for d in data if "image/png" in d
    ]
    assert max(image.n_frames for image in images) > 100
    assert Run(ROOT / docs.PUBLISHED).summary() in (ROOT / NAME).read_text()


def test_the_docs_and_checkpoints_match_the_published_results(monkeypatch):
    monkeypatch.chdir(ROOT)
    for page, text in docs.refreshed().items():
        assert page.read_text() == text, "run: python -m tools.docs"
    actor = "checkpoint_actor.pth"
    assert (ROOT / actor).read_bytes() == (docs.PUBLISHED / actor).read_bytes()
    ours = docs.flat(Run(docs.PUBLISHED).settings)
    departures = {key for key, value in CLASSIC.items() if value != ours[key]} - {"episodes"}
    assert departures == {key for key, why in docs.HYPERPARAMETERS.items() if why}
