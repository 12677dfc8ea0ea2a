"""Comparing runs, and a run's report and ONNX model."""

import errno
import os
import re
import shutil
from contextlib import closing
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

import nbformat
import numpy as np
import onnxruntime
import pytest
from helpers import ROOT, contents, tiny, trained
from nbformat.v4 import new_output
from PIL import Image

from ddpg import Run, UserError, evaluate, load_actor, load_settings, train, write_report
from ddpg.show.compare import Comparison
from ddpg.show.notebook import NO_KERNEL
from ddpg.show.plots import curves
from ddpg.show.report import zip_hand_in
from ddpg.support.figures import to_png
from tools import publish

PPO = {"algorithm": "ppo", "epochs": 1, "batch_size": 500}
SAC = f"{ROOT}/examples/sac.py:SAC"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    recipes = {
        "_first": {"goal_size": 12},
        "second": {"tau": 1, "scale_inputs": True, "hand_to_goal": True, "norm": "batch"},
        "ppo": PPO | {"gym_id": "Pendulum-v1", "rollout_steps": 100},
        "sac": {"learner": SAC, "gym_id": "Pendulum-v1"},
    }
    return {name: trained(folder / name, episodes=1, **each) for name, each in recipes.items()}


@pytest.mark.slow
def test_plot_shows_curves_differences_and_scores_on_each_own_task(shell, runs):
    first, second = runs["_first"], runs["second"]
    code, shown, _ = shell("plot", first.folder, second.folder, "--out", "p.png")
    assert code == 0
    assert Image.open("p.png").format == "PNG"
    assert f"| {evaluate(first).score:.2f} ± " in shown
    assert "| tau | 0.1 | 1.0 |" in shown
    assert "gamma" not in shown
    labels = [text.get_text() for text in Comparison([first, second]).plot().legends[0].texts]
    assert labels[0] == "_first (built-in simulator (goal size 12, speed 1))"
    assert "must end in .png" in shell("plot", first.folder, "--out", "p.txt")[2]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_in_any_script_is_drawn_by_a_font_that_has_it_or_spelt_by_its_codes():
    borrowed = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # which Matplotlib has only in STIX
    unassigned = "\u0378"
    figure = curves({name: [0.0] for name in (borrowed, unassigned, "é課題")}, "title", None)
    to_png(figure)
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels[:2] == [borrowed, r"\u0378"]
    assert labels[2] in ("é課題", r"é\u8ab2\u984c")


def test_a_page_of_a_partly_run_notebook_marks_our_results_and_speaks_of_nothing_missing(shell):
    notebook = nbformat.read(ROOT / "Continuous_Control.ipynb", as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shown = {"test": "score 39.5", "train": NO_KERNEL}.get(cell.id)
            cell.outputs = [new_output("display_data", {"text/markdown": shown})] if shown else []
    cells = {cell.id: cell for cell in publish.marked_as_ours(notebook).cells}
    cells["curve"].outputs = [new_output("stream", text="The reader's curve")]
    nbformat.write(notebook, "partly.ipynb")
    assert shell("page", "partly.ipynb", "--out", "page.html")[0] == 0
    page = Path("page.html").read_text()
    assert "published run, not from yours" in re.search("(?s)reader's curve(.*)score 39.5", page)[1]
    assert "how close it is" in page
    assert all(link.startswith("#") for link in re.findall(r'<a [^>]*href="([^"]*)"', page))
    for missing in ("Controls appear", "The menu has", "drag the goal"):
        assert missing not in page


def test_the_systems_errors_name_the_file_and_no_number(shell, runs):
    Path("taken").touch()
    assert shell("page", "gone.ipynb", "--out", "p.html")[2] == (
        "error: gone.ipynb: No such file or directory\n"
    )
    said = shell("report", runs["ppo"].folder, "--out", "taken/in")[2]
    assert said == "error: The report was not written. taken/in: Not a directory\n"


@pytest.mark.slow
def test_a_report_holds_its_runs_own_results(shell, runs):
    run = runs["_first"]
    assert shell("report", run.folder, "--out", "in")[0] == 0
    text = Path("in/Report.md").read_text()
    for fact in ("Not solved yet", "goal size 12", "not Unity itself", "fc1: 33 → 8", "Uhlenbeck"):
        assert fact in text
    assert f"score {evaluate(run, arms=200).score:.3f}" in text
    assert "clip_range" not in text
    linked = re.findall(r"\]\((\S+)\)", text)
    assert {"curve.png", "replay.gif", "checkpoint_actor.pth", "checkpoint_critic.pth"} < {*linked}
    assert all(Path("in", name).is_file() for name in linked)
    assert Path("in/checkpoint_actor.pth").read_bytes() == run.checkpoint.read_bytes()
    assert shell("train", "--settings", "in/settings.json", "--out", "again")[0] == 0
    assert Run("again").scores == run.scores


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_a_report_says_nothing_of_what_its_run_did_not_use(runs, tmp_path, name):
    text = write_report(runs[name], tmp_path).read_text()
    assert f"**{name.upper()}**" in text
    for untrue in ("Uhlenbeck", "ou_theta", "noise_sigma", "mirror", "goal", "Solved", "simulator"):
        assert untrue not in text
    assert ("| tau |" in text, "| temperature |" in text) == (name == "sac",) * 2


def test_a_report_on_another_task_tests_enough_episodes_for_an_interval(runs, tmp_path):
    text = write_report(runs["ppo"], tmp_path).read_text()
    assert f"{evaluate(runs['ppo'], episodes=5)}" in text
    assert "100 arm-episodes" in text


def test_an_interrupted_run_is_reported_for_as_long_as_it_ran(tmp_path):
    run = Run.new(tiny(out=tmp_path / "run", gym_id="Pendulum-v1", episodes=100, steps=10**6))
    with closing(train(run)) as training:
        next(training)
    text = write_report(run, tmp_path / "in").read_text()
    assert "| episodes | 1 |" in text
    assert "| steps |" not in text
    assert load_settings(tmp_path / "in/settings.json").general_params.episodes == 1
    assert Run(run).settings.general_params.episodes == 100


def test_a_full_disk_leaves_the_earlier_hand_in_whole(runs, tmp_path, monkeypatch):
    write_report(runs["ppo"], tmp_path)
    before = contents(tmp_path)
    full = OSError(errno.ENOSPC, "No space left on device")
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", mock.Mock(side_effect=[None] * (len(before) - 1) + [full]))
        with pytest.raises(UserError, match=r"not written\. \S+Report\.md: No space left"):
            write_report(runs["sac"], tmp_path)
    assert contents(tmp_path) == before
    assert set(tmp_path.iterdir()) == before.keys()
    assert "**SAC**" in write_report(runs["sac"], tmp_path).read_text()


def test_a_blank_report_says_where_the_readers_earlier_words_are(runs, tmp_path, capsys):
    first, second = (shutil.copytree(runs["ppo"].folder, tmp_path / name) for name in "ab")
    path = write_report(first, first / "report")
    path.write_text(re.sub(r"> \*\*Your turn.*", "Mine.", path.read_text(), count=1))
    assert not capsys.readouterr().err
    write_report(second, second / "report")
    assert f"You wrote in {path}" in capsys.readouterr().err


def test_the_zip_holds_the_hand_in_as_it_is_now(shell, runs):
    Path("in").mkdir()
    Path("in/mine.png").write_text("mine")
    Path("in/.hidden").touch()
    assert shell("report", runs["ppo"].folder, "--out", "in", "--zip")[0] == 0
    Path("in/Report.md").write_text("Later words")
    with ZipFile(zip_hand_in("in")) as archive:
        held = {Path(name): archive.read(name) for name in archive.namelist()}
    assert held == contents(Path("in"))
    shutil.make_archive("in", "zip", "in")
    with pytest.raises(UserError, match=r"in\.zip is your own"):
        zip_hand_in("in")


@pytest.mark.slow
def test_onnx_matches_every_learner_in_any_batch(shell, runs):
    stored = ROOT / "tests" / "format_1" / "ppo"
    for source in (runs["second"].folder, runs["ppo"].folder, runs["sac"].folder, stored):
        assert shell("export", source, "--out", "a.onnx")[0] == 0
        model, actor = onnxruntime.InferenceSession("a.onnx"), load_actor(source)
        for batch in (1, 50):
            states = np.random.default_rng(0).normal(0, 3, (batch, actor.state_size))
            (actions,) = model.run(["actions"], {"observations": states.astype(np.float32)})
            np.testing.assert_allclose(actions, actor(states), atol=1e-5)
    assert [path.name for path in Path().iterdir()] == ["a.onnx"]
