"""The notebook in a real kernel, and its publishing."""

import base64
import io
import threading

import nbformat
import psutil
import pytest
from helpers import ROOT, python, tiny, trained, wait_for
from nbclient import NotebookClient
from PIL import Image
from standin import journal, make_build

from ddpg import Run, load_settings
from ddpg.settings.presets import CLASSIC
from tools import docs

NAME = "Continuous_Control.ipynb"


pytestmark = pytest.mark.slow


def shortened(project, keep=lambda name: True, **lines):
    """The notebook's code cells, with one episode for its subclass and these first lines."""
    notebook = nbformat.read(project / NAME, as_version=4)
    notebook.cells = [c for c in notebook.cells if c.cell_type == "code" and keep(c.id)]
    for cell in notebook.cells:
        cell.outputs = []
        cell.source = cell.source.replace("episodes=5", "episodes=1, updates_per_step=0.1")
        for name, value in lines.items():
            cell.source = cell.source.replace(f"{name} = None", f"{name} = {value!r}")
    return notebook


def execute(project, notebook, **options):
    """The text that each cell shows, without its pictures and players."""
    resources = {"metadata": {"path": project}}
    NotebookClient(notebook, timeout=240, resources=resources, **options).execute()
    shown = {}
    for cell in notebook.cells:
        assert not [output for output in cell.outputs if output.get("name") == "stderr"]
        for output in cell.outputs:
            data = output.get("data", {})
            text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
            shown[cell.id] = shown.get(cell.id, "") + text + "".join(output.get("traceback", []))
    return shown


def of_the_run(name):
    """Leaves out the cells that do not depend on the settings."""
    return not name.startswith(("study-", "presets", "train-own", "inline"))


def configure(project, settings):
    (project / "settings.json").write_text(settings.model_dump_json())


def published(project):
    paths = [*project.glob("*.pth"), project / "Report.md", *project.glob("results/**/*.*")]
    return {path.relative_to(project).as_posix(): path.read_bytes() for path in paths}


def test_a_short_run_with_every_cell_run_twice_touches_only_runs(project):
    before = published(project)
    (project / "settings.json").write_text('{"general_params": {"episodes": 2}}')
    notebook = shortened(project, lambda name: not name.startswith("study-"))
    notebook.cells = [twin(cell, suffix) for cell in notebook.cells for suffix in "ab"]
    shown = execute(project, notebook)
    first, second, *own = (Run(folder) for folder in sorted((project / "runs").iterdir()))
    assert len(first.scores) == 2
    assert first.scores == second.scores
    assert "Not solved yet" in shown["verdictb"]
    assert "Solved at" not in str(shown)
    assert [run.about["learner"]["name"] for run in own] == ["Huber"] * 2
    assert shown["inlineb"] == shown["inlinea"]
    assert shown["inlineb"].startswith("episode 1: ")
    assert all(run.folder.name in shown["compareb"] for run in (second, own[1]))
    assert "Not solved yet" in (second.folder / "report" / "Report.md").read_text()
    assert published(project) == before


def twin(cell, suffix):
    return nbformat.from_dict(cell | {"id": cell.id + suffix})


def test_one_setting_moves_it_to_a_unity_build(project, tmp_path):
    build = make_build(tmp_path, arms=3, scene_steps=200)
    configure(project, tiny(unity=build, episodes=2, noise="none"))
    shown = execute(project, shortened(project, of_the_run))
    assert "3 arms, each with 33 observations" in shown["environment"]
    for name in ("settings", "verdict", "test", "snapshots", "compare"):
        assert "Unity build Reacher.x86_64" in shown[name]
    assert "adds no such noise" in shown["noise"]
    assert not any(map(psutil.pid_exists, journal(build, "pid")))


def test_it_fits_another_learner_on_another_task(project):
    configure(project, load_settings(gym_id="Pendulum-v1", algorithm="ppo", arms=2, episodes=3))
    shown = execute(project, shortened(project, of_the_run))
    assert "No score counts as solved" in shown["settings"]
    assert shown["critic"].startswith("Value(")
    assert "Your PPO adds no such noise" in shown["noise"]
    assert "class PPO" in shown["options"]
    assert "| tau | 0.001 | – |" in shown["recipe"]
    assert "Gymnasium Pendulum-v1" in shown["test"]


def test_a_test_shows_only_its_checkpoint(project):
    weak = project / docs.PUBLISHED / "snapshots" / "untrained.pth"
    configure(project, load_settings(mode="test", checkpoint=weak, arms=3))
    shown = execute(
        project, shortened(project, lambda n: of_the_run(n) or n == "train-own", "inline")
    )
    assert shown["test"].startswith("score 0.")
    assert "untrained.pth 0." in shown["snapshots"]
    assert not shown.keys() & {"train", "curve", "losses", "train-own", "report"}
    assert not (project / "runs").exists()


def test_a_resumed_run_keeps_its_settings_and_an_error_is_one_line(project):
    run = trained(project / "mine", goal_size=8, tau=0.3, episodes=2)
    notebook = shortened(
        project, {"imports", "settings", "recipe", "train", "test"}.__contains__, RESUME="mine"
    )
    refused = twin(notebook.cells[1], "-changed")
    refused.source = refused.source.replace("# episodes=10", "tau=1")
    notebook.cells.append(refused)
    shown = execute(project, notebook, allow_errors=True)
    assert "| tau | 0.001 | 0.3 |" in shown["recipe"]
    assert "Nothing to train" in shown["train"]
    assert "goal size 8" in shown["test"]
    assert Run(run).scores == run.scores
    assert "keeps its settings, and tau is 0.3 there" in shown["settings-changed"]
    assert "\n" not in shown["settings-changed"]


def test_an_interrupt_keeps_the_run_and_resume_continues_it(project):
    configure(project, tiny(episodes=5000, out=project / "mine"))
    log = project / "mine" / "train.log"

    def interrupt():
        wait_for(lambda: log.exists() and "episode 3:" in log.read_text())
        for child in psutil.Process().children(recursive=True):
            if "ipykernel_launcher" in child.cmdline():
                child.send_signal(2)

    threading.Thread(target=interrupt, daemon=True).start()
    few = {"imports", "settings", "train", "verdict", "curve", "test"}.__contains__
    shown = execute(project, shortened(project, few))
    assert "Interrupted. To go on: widgets.train_live(ddpg.Run(" in shown["train"]
    kept = Run(project / "mine").scores
    assert 3 <= len(kept) < 5000
    assert f"there are {len(kept)}" in shown["verdict"] or len(kept) >= 100

    configure(project, tiny(episodes=len(kept) + 2))
    execute(project, shortened(project, few, RESUME="mine"))
    assert Run(project / "mine").scores[:-2] == kept


@pytest.mark.parametrize(("episodes", "solved"), [(1, False), (100, True)])
def test_publishing_takes_everything_from_one_solved_run(project, episodes, solved):
    before = published(project)
    configure(project, tiny(episodes=episodes, solved_score=0, updates_per_step=0.01))
    few = {"imports", "settings", "train", "verdict"}.__contains__
    nbformat.write(shortened(project, few), project / NAME)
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
    assert (ROOT / NAME).stat().st_size <= 5_000_000
    notebook = nbformat.read(ROOT / NAME, as_version=4)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    data = [output.get("data", {}) for cell in code for output in cell.outputs]
    images = [
        Image.open(io.BytesIO(base64.b64decode(d["image/png"]))) for d in data if "image/png" in d
    ]
    assert max(image.n_frames for image in images) >= 60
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
