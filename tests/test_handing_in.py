"""Comparing runs, and a run's report and ONNX model."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from helpers import ROOT, contents, trained
from PIL import Image

from ddpg import Run, UserError, evaluate, load_actor, write_report
from ddpg.show.compare import Comparison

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


@pytest.mark.slow
def test_a_report_never_overwrites_the_readers_writing(runs, tmp_path):
    path = write_report(runs["ppo"], tmp_path)
    mine = re.sub(r"> \*\*Your turn.*", "Très {bien}.", path.read_text())
    path.write_bytes(mine.replace("\n", "\r\n").encode("utf-8-sig"))
    again = write_report(runs["sac"], tmp_path).read_text()
    assert again.count("Très {bien}.") == 3
    assert "SAC" in again
    assert "PPO" not in again
    for harm, words in [
        (lambda: (tmp_path / "curve.png").write_text("mine"), "curve.png was not written by us"),
        (lambda: path.write_text(again.replace("Trained for", "I trained")), "inside the marked"),
        (lambda: path.write_text("# Mine"), "Report.md was not written by us"),
    ]:
        harm()
        before = contents(tmp_path)
        with pytest.raises(UserError, match=words):
            write_report(runs["ppo"], tmp_path)
        assert contents(tmp_path) == before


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
