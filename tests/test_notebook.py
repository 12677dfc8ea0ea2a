"""The notebook in a real kernel, and its publishing."""

import base64
import io
import re
import shutil
import threading
import zipfile
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import nbformat
import numpy as np
import psutil
import pytest
from helpers import ROOT, tiny, trained, wait_for
from nbclient import NotebookClient
from PIL import Image
from standin import journal, make_build

from ddpg_lab import Run, evaluate, load_settings, train
from ddpg_lab.runs.scores import solved_at
from ddpg_lab.settings.presets import CLASSIC
from ddpg_lab.settings.schedules import pace
from ddpg_lab.support.sources import digest
from tools import docs, publish

NAME, EXPLORE = "Continuous_Control.ipynb", "examples/Explore.ipynb"
pytestmark = pytest.mark.slow


def cells_of(name):
    notebook = nbformat.read(ROOT / name, as_version=4)
    return {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}


def main_cells(episodes=2):
    """The main notebook's code, with two arms, small networks and few updates."""
    cells = cells_of(NAME)
    for old, new in {
        "0, 150": f"0, {episodes}",
        "Params()  #": "Params(actor_layers=(8, 8), critic_layers=(8, 8), batch_size=16)  #",
        "seed=SEED)": "seed=SEED, arms=2, goal_size=9)",
        "else 1\n": "else 0.05\n",
    }.items():
        cells["train"] = replaced(cells["train"], old, new)
    return cells


def explore_cells(**changes):
    """Explore's code, but for our studies, which do not depend on the settings."""
    cells = cells_of(EXPLORE)
    cells["train"] = replaced(cells["train"], "episodes=8,", f"**{changes},")
    short = "episodes=1, updates_per_step=0.05"
    cells["train-own"] = replaced(cells["train-own"], "episodes=5", short)
    return {name: code for name, code in cells.items() if not name.startswith("study-")}


def replaced(code, old, new):
    assert code.count(old) == 1
    return code.replace(old, new)


def pick(cells, *names):
    return {name: cells[name] for name in names}


def as_notebook(cells):
    made = [nbformat.v4.new_code_cell(code, id=name) for name, code in cells.items()]
    return nbformat.v4.new_notebook(cells=made)


def execute(project, cells, **options):
    """The text that each cell shows, without its pictures and players."""
    notebook, resources = as_notebook(cells), {"metadata": {"path": project}}
    NotebookClient(notebook, timeout=240, resources=resources, **options).execute()
    shown = {}
    for cell in notebook.cells:
        assert not [output for output in cell.outputs if output.get("name") == "stderr"]
        for output in cell.outputs:
            data = output.get("data", {})
            text = output.get("text") or data.get("text/markdown") or data.get("text/plain", "")
            shown[cell.id] = shown.get(cell.id, "") + text + "".join(output.get("traceback", []))
    return shown


def configure(project, settings):
    (project / "settings.json").write_text(settings.model_dump_json(exclude_unset=True))


def published(project):
    paths = [*project.glob("*.pth"), project / "Report.md", *project.glob("results/**/*.*")]
    return {path.relative_to(project).as_posix(): path.read_bytes() for path in paths}


def runs_in(project):
    return [Run(folder) for folder in sorted((project / "runs").iterdir())]


def test_a_short_run_with_every_cell_run_twice_leaves_our_results_alone(project):
    before = published(project)
    cells = {name + twin: code for name, code in main_cells().items() for twin in "ab"}
    cells["reportb"] = "open('hand-in/my_words.md', 'a').write('My words.')\n" + cells["reportb"]
    shown = execute(project, cells)
    first, second = runs_in(project)
    assert len(first.scores) == 2
    assert first.scores == second.scores
    assert "Not solved in the 2 episodes" in shown["solvedb"]
    assert "Solved at" not in str(shown)
    assert f"The last actor of runs/{second.folder.name}, after episode 2" in shown["testb"]
    for name, shows in {"networks": "Critic", "noise-source": "OUNoise"}.items():
        assert f"class {shows}" in shown[f"{name}b"]
    for name in "networks", "noise-source", "buffer-source", "agent-source":
        assert "def __init__" in shown[f"{name}b"]
    assert (second.folder / "source" / "loop.py").read_text().strip() == cells["trainb"]
    handed_in = zipfile.Path(project / "hand-in.zip", "hand-in/Report.md").read_text("utf-8")
    assert "Not solved yet" in handed_in
    assert "My words." in handed_in
    assert published(project) == before


def test_its_loop_and_ddpg_train_give_the_same_scores(project):
    """As both are shipped, until an episode has rested."""
    cells = pick(cells_of(NAME), "imports", "environment", "train")
    stop = "if episode > 2 and run.scores[-2] >= 38:"
    solved = "if episode > 100 and np.mean(run.scores[-100:]) >= 30:"
    cells["train"] = replaced(cells["train"], solved, stop)
    execute(project, cells)
    (run,) = runs_in(project)
    with closing(train(Run.new(load_settings(out=project / "ours")))) as episodes:
        ours = list(islice(episodes, len(run.history)))
    assert [each._replace(seconds=0) for each in ours] == [
        each._replace(seconds=0) for each in run.history
    ]
    assert max(run.scores[:8]) >= 30
    assert evaluate(run, arms=100).score > 35
    for episode in 1, 20, 100:  # and the floors, which such a short run never reaches
        assert (
            schedules_of(cells["train"], episode)
            == pace(load_settings().trainer_params, episode)[:2]
        )


def schedules_of(loop, episode):
    written = re.findall(r"max\(0\.\d+ \*\* \(episode - 1\), [\d.]+\)", loop)
    return tuple(eval(each, {"episode": episode}) for each in written)


def test_whatever_a_reader_changes_is_what_trains(project):
    shutil.copytree(ROOT / "ddpg", project / "ddpg")
    cells = main_cells(1)
    cells["imports"] = f"import sys; sys.path.insert(0, '')\n{cells['imports']}"  # for that copy
    loop = cells["train"]
    conclusions = nbformat.read(ROOT / NAME, as_version=4).cells[-1].source
    subclass = re.search(r"```python\n(.*?)```", conclusions, re.DOTALL)[1]
    steps = pick(cells, "imports", "environment", "train") | {
        "twice": replaced(loop, "else 0.05", "else 0.1"),
        "subclass": subclass,
        "in-a-cell": loop,
        "its-source": "text.source(Agent)",
        "typo": "params = Parms(tau=1)",
        "after-typo": loop,
        "edit": "open('ddpg/noise.py', 'a').write('OUNoise.sample = None');",
        "stale": loop,
    }
    shown = execute(project, steps, allow_errors=True)
    stock, twice, in_a_cell, again = runs_in(project)
    assert len({run.history[0].critic_loss for run in (stock, twice, in_a_cell)}) == 3
    assert "else 0.1" in (twice.folder / "source" / "loop.py").read_text()
    assert (in_a_cell.folder / "source" / "cell_Agent.py").read_text().strip() == subclass.strip()
    assert subclass.strip() in shown["its-source"]
    assert again.scores == in_a_cell.scores
    assert "The cell that ran before this one failed" in shown["after-typo"]
    assert "failed" not in shown["in-a-cell"]
    assert "noise.py has changed since Python loaded it" in shown["stale"]


def test_the_solved_episode_is_the_rules():
    code = cells_of(NAME)["solved"]
    for scores in [39] * 99, [30] * 100, [0] * 19 + [30] * 200, [29] * 150:
        names = {"np": np, "run": SimpleNamespace(scores=scores, environment="", folder="")}
        exec(code, names)
        assert names["solved"] == solved_at(scores, 30)


def test_one_setting_moves_it_to_a_unity_build(project, tmp_path):
    build, cells = make_build(tmp_path, arms=3, scene_steps=200), main_cells()
    cells["imports"] = replaced(cells["imports"], "UNITY = None", f"UNITY = {str(build)!r}")
    shown = execute(project, {name: code for name, code in cells.items() if "source" not in name})
    assert "Arms: 3. Each has 33 observations" in shown["environment"]
    for name in ("luck", "test", "snapshots"):
        assert "Unity build Reacher.x86_64" in shown[name]
    assert runs_in(project)[0].environment.startswith("Unity build Reacher.x86_64")
    assert not any(map(psutil.pid_exists, journal(build, "pid")))


def test_before_training_no_result_passes_for_the_readers(tmp_path):
    cells, theirs = main_cells(), trained(tmp_path / "theirs", episodes=1).checkpoint
    steps = pick(cells, "imports", "environment", "solved", "curve", "test", "losses", "report") | {
        "bring": f"import shutil; shutil.copy({str(theirs)!r}, '.');",
        "brought": cells["test"],
    }
    shown = execute(tmp_path, steps)
    assert "Not solved in the 0 episodes" in shown["solved"]
    assert not shown.keys() & {"curve", "losses"}
    assert "Nothing was handed in" in shown["report"]
    assert "OUR published checkpoint_actor.pth:\nscore 39." in shown["test"]
    assert shown["brought"].startswith("The actor in checkpoint_actor.pth:\nscore 0.")


def test_an_interrupt_keeps_the_run_and_resume_continues_it(project):
    def interrupt():
        wait_for(
            lambda: any("episode 3:" in log.read_text() for log in project.glob("runs/*/*.log"))
        )
        for child in psutil.Process().children(recursive=True):
            if "ipykernel_launcher" in child.cmdline():
                child.send_signal(2)

    threading.Thread(target=interrupt, daemon=True).start()
    cells = pick(main_cells(5000), "imports", "environment", "train", "test")
    again = replaced(cells["train"], "resume=None", "resume=run.folder")
    shown = execute(project, cells | {"again": replaced(again, "5000", "len(run.scores) + 2")})
    (run,) = runs_in(project)
    kept = len(run.scores) - 2
    assert 3 <= kept < 4998
    assert f"Episodes kept: {kept}. To go on: run the loop again with resume=" in shown["train"]
    assert f"after episode {kept}:" in shown["test"]
    assert f"From episode {kept + 1} on, the code differs: loop.py" in shown["again"]


def test_explore_trains_from_settings_beside_the_main_notebooks_runs(project):
    earlier = trained(project / "runs" / "earlier", episodes=1)
    configure(project, tiny())
    shown = execute(
        project / "examples", explore_cells(episodes=2, preset="td3", arms=2, updates_per_step=0.05)
    )
    first, own, _ = runs_in(project)
    assert "train **TD3**" in shown["train"]
    assert "class TwinCritics" in shown["options"]
    assert own.settings.learner_params == {"delta": 0.5}
    assert all(run.folder.name in shown["compare"] for run in (first, own))
    assert Run(earlier).scores == earlier.scores


def test_explore_fits_another_learner_on_another_task(project):
    cells = explore_cells(gym_id="Pendulum-v1", algorithm="ppo", arms=2, episodes=3)
    del cells["train-own"], cells["presets"]
    shown = execute(project, cells)
    assert "No score counts as solved" in shown["train"]
    assert "Your PPO adds no such noise" in shown["noise"]
    assert "class PPO" in shown["options"]
    assert "| tau | 0.001 | – |" in shown["recipe"]
    assert "Gymnasium Pendulum-v1" in shown["test"]


def test_in_explore_a_test_shows_only_its_checkpoint_and_a_mistake_is_one_line(project):
    weak = project / docs.PUBLISHED / "snapshots" / "untrained.pth"
    configure(project, load_settings(mode="test", checkpoint=weak, arms=3))
    cells = pick(explore_cells(), "imports", "train", "test", "losses", "subclass", "train-own")
    shown = execute(project, cells | {"typo": explore_cells(tua=1)["train"]}, allow_errors=True)
    assert "OUR published untrained.pth:\nscore 0." in shown["test"]
    assert not shown.keys() & {"losses", "train-own"}
    assert "Did you mean 'tau'" in shown["typo"]
    assert "\n" not in shown["typo"]
    assert not (project / "runs").exists()


def test_publishing_takes_everything_from_one_solved_run(project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setattr(publish, "publish_explore", lambda: None)
    before, cells = published(project), pick(main_cells(1), "imports", "environment", "train")
    cells["solved"] = main_cells()["solved"]
    nbformat.write(as_notebook(cells), NAME)
    with pytest.raises(SystemExit, match="Nothing was published"):
        publish.main()
    assert published(project) == before

    cells["train"] += """
from ddpg_lab.runs.scores import write_history
rows = [run.history[0]._replace(episode=number, score=31) for number in range(1, 101)]
write_history(run.folder / "history.json", rows)"""
    nbformat.write(as_notebook(cells), NAME)
    publish.main()
    run = Run(publish.FOLDER)
    after = published(project)
    for name in ("checkpoint_actor.pth", "checkpoint_critic.pth"):
        assert after[name] == (run.folder / name).read_bytes()
    assert after["results/replay.gif"] != before["results/replay.gif"]
    for page in (NAME, "Report.md", "README.md"):
        assert re.search("Solved at episode 100.*31.00", (project / page).read_text())
    cells = nbformat.read(NAME, as_version=4).cells
    assert [cell.id for cell in cells if publish.OURS in str(cell.outputs)] == ["train"]
    assert cells[-1].outputs[0].text.startswith("runs/our-own-run: Solved")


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
    assert len(notebook.cells) <= 55
    run = Run(ROOT / docs.PUBLISHED)
    assert f"with a mean of {np.mean(run.scores):.2f}" in (ROOT / NAME).read_text()
    assert (run.folder / "source" / "loop.py").read_text().strip() == cells_of(NAME)["train"]
    for name, mark in run.about["code"].items():
        assert name == "loop.py" or digest((ROOT / name).read_text()) == mark, "publish again"


def test_the_docs_and_checkpoints_match_the_published_results(monkeypatch):
    monkeypatch.chdir(ROOT)
    for page, text in docs.refreshed().items():
        assert page.read_text() == text, "run: python -m tools.docs"
    actor = "checkpoint_actor.pth"
    assert (ROOT / actor).read_bytes() == (docs.PUBLISHED / actor).read_bytes()
    ours = docs.flat(load_settings())
    assert Run(docs.PUBLISHED).own_hyperparameters.items() <= ours.items()
    departures = {key for key, value in CLASSIC.items() if value != ours[key]} - {"episodes"}
    assert departures == {key for key, why in docs.HYPERPARAMETERS.items() if why}
