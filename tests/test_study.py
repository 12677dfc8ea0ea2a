import csv
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
from helpers import ROOT, wait_for

from ddpg import UserError, run_study
from ddpg.study.plan import read_plan
from ddpg.study.results import Results, Trial
from ddpg.study.statistics import difference

BASE = {
    "general_params": {"episodes": 8},
    "agent_params": {"actor_layers": [8], "critic_layers": [8], "buffer_size": 2000},
    "trainer_params": {"updates_per_step": 0.05},
    "env_params": {"arms": 2},
}
VARIANTS = {"=pink | <b>": {"agent_params": {"noise": "pink"}}}


def study_file(folder, **changes):
    content = {"base": BASE, "variants": VARIANTS, "seeds": [0, 1], "test_arms": 4} | changes
    (folder / "study.json").write_text(json.dumps(content))
    return folder / "study.json"


def scores(results):
    return [(t.variant, t.seed, t.scores, t.test_score, t.error) for t in results.trials]


def start(file, out, *flags, **options):
    command = [sys.executable, "-m", "ddpg", "study", file, "--out", out, *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return folder, run_study(study_file(folder), folder, jobs=1)


def test_the_outputs_hold_every_seed_and_text_stays_text(alone):
    folder, results = alone
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["base"] * 2 + ["'=pink | <b>"] * 2
    assert float(rows[1]["area"]) == pytest.approx(np.mean(results.trials[1].scores), abs=1e-4)
    assert r"=pink \| &lt;b>" in (folder / "results.md").read_text()
    assert "inconclusive" in results.comparison()
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert Results.read(folder) == results


def test_finished_runs_are_reused_and_edited_ones_are_not(alone, tmp_path):
    folder, results = alone
    assert run_study(folder / "study.json", folder) == results  # with the very same seconds
    edited = study_file(tmp_path, variants={"=pink | <b>": {"agent_params": {"noise": "none"}}})
    assert [job.finished for job in read_plan(edited, folder).jobs] == [True, True, False, False]


def test_a_killed_study_continues_on_all_cores_to_the_same_scores(alone, tmp_path):
    process = start(study_file(tmp_path), tmp_path, start_new_session=True)
    wait_for(lambda: list(tmp_path.rglob("resume.pt")))
    os.killpg(process.pid, 9)
    process.communicate()
    assert scores(run_study(tmp_path / "study.json", tmp_path, jobs=1)) == scores(alone[1])


def crash():
    os._exit(1)


# A worker imports this module, by the id below.
gymnasium.register("Crash-v0", crash)


def test_failed_runs_are_reported_and_the_others_kept(alone, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    variants = {
        "missing": {"env_params": {"unity": "nowhere"}},
        "crashing": {"env_params": {"gym_id": "test_study:Crash-v0"}},
    }
    process = start(study_file(tmp_path, variants=variants, seeds=[0]), tmp_path, "--jobs", "2")
    assert "## Failed runs" in process.communicate()[0].decode()
    assert process.returncode == 1
    base, missing, crashing = Results.read(tmp_path).trials
    assert base.scores == alone[1].trials[0].scores
    assert "no Unity build" in missing.error
    assert "crashed" in crashing.error


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"seeds": [1, 1]}, "listed twice"),
        ({"variants": {"v": {"agent_params": {"tau": 2}}}}, "In 'v': agent_params.tau"),
        ({"base": "clasic"}, "Choose from: default, hand-to-goal, classic"),
    ],
)
def test_a_bad_study_is_refused_before_any_run(tmp_path, changes, words):
    with pytest.raises(UserError, match=words):
        run_study(study_file(tmp_path, **changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_differences_with_known_answers():
    assert difference([5, 6, 7, 8, 9], [0, 1, 2, 3, 4])[::3] == (5, 1)
    assert difference([0, 1, 2, 3, 4], [5, 6, 7, 8, 9]).sign == -1
    assert difference([0, 9, 2, 7, 4], [5, 1, 7, 3, 4]).sign == 0
    assert difference([9, 9.1], [0, 0.1]).sign == 0  # two seeds prove nothing
    rng = np.random.default_rng(0)
    assert sum(abs(difference(*rng.normal(size=(2, 5))).sign) for _ in range(100)) <= 9


def test_runs_that_never_get_there_stay_in():
    curves = {"quick": [0, 30, 30], "stuck": [0, 1, 2]}
    trials = [
        Trial(variant=name, seed=seed, environment="here", scores=curve, seconds=[1, 2, 3])
        for name, curve in curves.items()
        for seed in range(5)
    ]
    row = Results(title="", target=30, trials=trials).comparison().splitlines()[-1]
    assert "| stuck | 5 | 1.00 (-19.00; -19.00 to -19.00) worse | >3.00 (+1.00;" in row


@pytest.fixture
def cluster(monkeypatch):
    """Two real Ray nodes of one core each, which listen and speak on loopback only."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # despite the name: loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray saves one in the home folder
    command = [sys.executable, ROOT / "tests" / "cluster.py"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as head:
        yield psutil.Process(head.pid), head.stdout.readline().strip()


def test_ray_gives_the_same_scores_though_a_worker_is_killed(alone, tmp_path, cluster):
    head, address = cluster
    process = start(study_file(tmp_path), tmp_path, "--ray", address)

    def busy():
        """The workers that are training, each in a folder of its own."""
        workers = [p for p in head.children(True) if p.name().startswith("ray::carry_out")]
        return [p for p in workers if any(f.path.endswith(".lock") for f in p.open_files())]

    worker = wait_for(busy)[0]
    assert not any(Path(file.path).is_relative_to(tmp_path) for file in worker.open_files())
    worker.kill()
    nodes = set()
    while process.poll() is None:
        try:
            nodes |= {p.ppid() for p in busy()}
            process.wait(0.05)
        except (psutil.Error, subprocess.TimeoutExpired):
            continue
    assert process.returncode == 0, process.communicate()[1]
    assert len(nodes) == 2
    assert scores(Results.read(tmp_path)) == scores(alone[1])
    assert len(list(tmp_path.rglob("checkpoint_actor.pth"))) == 4


def test_a_ray_address_without_a_port_is_refused_at_once(tmp_path):
    with pytest.raises(UserError, match="HOST:PORT"):
        run_study(study_file(tmp_path), tmp_path, ray="cluster")
