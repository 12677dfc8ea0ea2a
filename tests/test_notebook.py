"""The notebook in a real kernel, and its publishing."""

import base64
import io
import threading
import zipfile

import nbformat
import psutil
import pytest
from helpers import ROOT, tiny, trained, wait_for
from nbclient import NotebookClient
from PIL import Image
from standin import journal, make_build

from ddpg import Run, load_settings
from ddpg.runs.scores import write_history
from ddpg.settings.presets import CLASSIC
from tools import docs, publish

NAME = "Continuous_Control.ipynb"
pytestmark = pytest.mark.slow


def shortened(project, keep=lambda name: True, **lines):
    """The notebook's code cells, with one episode for its subclass and these first lines."""
    notebook = nbformat.read(project / NAME, as_version=4)
    notebook.cells = [c for c in notebook.cells if c.cell_type == "code" and keep(c.id)]
    for cell in notebook.cells:
        cell.outputs = []
        cell.source = cell.source.replace("episodes=5", "episodes=1, updates_per_step=0.05")
        cell.source = cell.source.replace("range(1001)", "range(100)")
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
    (project / "settings.json").write_text(settings.model_dump_json(exclude_unset=True))


def published(project):
    paths = [*project.glob("*.pth"), project / "Report.md", *project.glob("results/**/*.*")]
    return {path.relative_to(project).as_posix(): path.read_bytes() for path in paths}


def test_a_short_run_with_every_cell_run_twice_leaves_our_results_alone(project):
    before = published(project)
    configure(project, tiny(episodes=2))
    notebook = shortened(project, lambda name: not name.startswith("study-"))
    notebook.cells = [twin(cell, suffix) for cell in notebook.cells for suffix in "ab"]
    discuss = "report.write_text(report.read_text() + 'My words.')"
    notebook.cells.insert(-3, nbformat.v4.new_code_cell(discuss))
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
    assert f"The last actor of runs/{second.folder.name}, after episode 2" in shown["testb"]
    handed_in = zipfile.Path(project / "hand-in.zip", "hand-in/Report.md").read_text("utf-8")
    assert "Not solved yet" in handed_in
    assert handed_in.endswith("My words.\n")
    assert published(project) == before


def twin(cell, suffix):
    return nbformat.from_dict(cell | {"id": cell.id + suffix})


def test_the_inline_loop_learns_on_one_thread_whatever_the_host_offers(project):
    notebook = shortened(project, {"imports", "inline"}.__contains__)
    notebook.cells[0].source += """
import torch
torch.set_num_threads(2)
threads = set()
Agent.learn = lambda *_: threads.add(torch.get_num_threads())
"""
    notebook.cells.append(nbformat.v4.new_code_cell("threads", id="threads"))
    assert execute(project, notebook)["threads"] == "{1}"


def test_one_setting_moves_it_to_a_unity_build(project, tmp_path):
    build = make_build(tmp_path, arms=3, scene_steps=200)
    configure(project, tiny(unity=build, episodes=2, noise="none"))
    shown = execute(project, shortened(project, of_the_run))
    assert "Arms: 3. Each has 33 observations" in shown["environment"]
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
    shown = execute(project, shortened(project, lambda n: of_the_run(n) or n == "train-own"))
    assert "OUR published untrained.pth:\nscore 0." in shown["test"]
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


def test_mistakes_get_one_line_and_no_result_passes_for_the_readers(tmp_path):
    cells = {cell.id: cell.source for cell in shortened(ROOT).cells}
    theirs = trained(tmp_path / "theirs", episodes=1).checkpoint
    with_keys = lambda keys: cells["settings"].replace("# episodes=10", keys)  # noqa: E731
    resuming = lambda what: cells["settings"].replace("RESUME = None", f"RESUME = {what}")  # noqa: E731
    steps = {
        "imports": cells["imports"],
        "true": resuming(True),
        "device": with_keys("device='mps' if sys.platform != 'darwin' else 'cuda'"),
        "settings": with_keys("out='new', start_from='nowhere.pth'"),
        **{name: cells[name] for name in ("train", "verdict", "curve", "test", "report")},
        "bring": f"shutil.copy({str(theirs)!r}, '.');",
        "brought": cells["test"],
        "other-task": "ddpg.evaluate(actor, gym_id='Pendulum-v1')",
        "subclass": cells["subclass"],
        "train-own": "list(ddpg.train(ddpg.Run.new(ddpg.load_settings(episodes=1, "
        "updates_per_step=0.01, out='own')), learner=Huber));",
        "resume": resuming("'own'"),
        "refused": cells["train"],
    }
    steps["imports"] += "\nimport shutil, sys"
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(code, id=name) for name, code in steps.items()]
    shown = execute(tmp_path, notebook, allow_errors=True)
    for name, words in {
        "true": "True is not a path",
        "device": "which torch cannot find here: use 'cpu'",
        "other-task": "name its task with gym_id='ID'",
        "verdict": "has trained no whole episode",
    }.items():
        assert words in shown[name]
        assert len(shown[name].splitlines()) <= 2
    assert not shown.keys() & {"curve", "report"}
    assert "OUR published checkpoint_actor.pth:\nscore 39." in shown["test"]
    assert shown["brought"].startswith("The actor in checkpoint_actor.pth:\nscore 0.")
    assert "then: run = widgets.train_live(ddpg.Run('own'), learner=Huber)" in shown["refused"]


def test_an_interrupt_keeps_the_run_and_resume_continues_it(project):
    configure(project, tiny(episodes=5000, out=project / "mine"))
    log = project / "mine" / "train.log"

    def interrupt():
        wait_for(lambda: log.exists() and "episode 3:" in log.read_text())
        for child in psutil.Process().children(recursive=True):
            if "ipykernel_launcher" in child.cmdline():
                child.send_signal(2)

    threading.Thread(target=interrupt, daemon=True).start()
    notebook = shortened(project, {"imports", "settings", "train", "verdict", "test"}.__contains__)
    again = shortened(project, {"settings", "train"}.__contains__, RESUME="mine").cells
    again[0].source = again[0].source.replace("# episodes=10", "episodes=len(run.history) + 2")
    notebook.cells += [twin(cell, "-again") for cell in again]
    shown = execute(project, notebook)
    assert "Interrupted. To go on: run = widgets.train_live(ddpg.Run(" in shown["train"]
    kept = len(Run(project / "mine").scores) - 2
    assert 3 <= kept < 4998
    assert f"after episode {kept}:" in shown["test"]
    assert f"from episode {kept + 1} on" in log.read_text()


def test_publishing_takes_everything_from_one_solved_run(project, monkeypatch):
    monkeypatch.chdir(project)
    before, run = published(project), trained(project / "mine", episodes=1, solved_score=0)
    notebook = shortened(project, {"imports", "settings", "verdict"}.__contains__)
    notebook.cells[0].source += "\nrun = ddpg.Run('mine')"
    nbformat.write(notebook, NAME)
    with monkeypatch.context() as quicker:
        quicker.setattr(publish, "execute", lambda: (notebook, run))
        with pytest.raises(SystemExit, match="Nothing was published"):
            publish.main()
    assert published(project) == before

    history = [run.history[0]._replace(episode=number) for number in range(1, 101)]
    write_history(run.folder / "history.json", history)
    publish.main()
    after = published(project)
    for name in ("checkpoint_actor.pth", "checkpoint_critic.pth"):
        assert after[name] == (run.folder / name).read_bytes()
    assert after["results/replay.gif"] != before["results/replay.gif"]
    for page in (NAME, "Report.md", "README.md"):
        assert Run(run).summary().split(". Environment")[0] in (project / page).read_text()
    cells = nbformat.read(NAME, as_version=4).cells
    assert [cell.id for cell in cells if publish.OURS in str(cell.outputs)] == ["verdict"]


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
