import csv
import json
import os
import secrets
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pandas
import psutil
import pytest
from gymnasium.envs.registration import EnvSpec
from helpers import ROOT, wait_for

from ddpg_lab import Run, UserError, run_study, train
from ddpg_lab.settings.loading import changed
from ddpg_lab.study.gathering import gather
from ddpg_lab.study.plan import read_plan
from ddpg_lab.study.results import Results, Trial
from ddpg_lab.study.statistics import difference

BASE = {
    "general_params": {"episodes": 8},
    "agent_params": {"actor_layers": [8], "critic_layers": [8], "buffer_size": 2000},
    "trainer_params": {"updates_per_step": 0.05},
    "env_params": {"arms": 2},
}
VARIANTS = {"=pink | <b>": {"agent_params": {"noise": "pink"}}}
MINE = """from ddpg.agent import Agent
class Mine(Agent):
    def critic_loss(self, batch):
        return self.td_error(batch).abs().mean()
"""


def study_file(folder, **changes):
    content = {"base": BASE, "variants": VARIANTS, "seeds": [0, 1], "test_arms": 4} | changes
    (folder / "study.json").write_text(json.dumps(content))
    return folder / "study.json"


def scores(results):
    return [(t.variant, t.seed, t.scores, t.test_score, t.error) for t in results.trials]


def start(file, out, *flags, **options):
    command = [sys.executable, "-m", "ddpg_lab", "study", file, "--out", out, *flags]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return folder, run_study(study_file(folder), folder, jobs=1)


@pytest.mark.slow
def test_the_outputs_hold_every_seed_and_text_stays_text(alone):
    folder, results = alone
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert [row["variant"] for row in rows] == ["base"] * 2 + ["'=pink | <b>"] * 2
    assert float(rows[1]["area"]) == pytest.approx(np.mean(results.trials[1].scores), abs=1e-4)
    assert r"=pink \| &lt;b>" in (folder / "results.md").read_text()
    assert "too few seeds to say" in results.comparison()
    long = pandas.read_csv(folder / "episodes.csv")
    assert list(long.columns) == ["variant", "seed", "episode", "steps", "score"]
    assert (long.steps == 2 * 1001 * long.episode).all()
    assert long.query("variant == 'base' and seed == 1").score.tolist() == results.trials[1].scores
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert Results.read(folder) == results


@pytest.mark.slow
def test_finished_runs_are_reused_and_edited_ones_are_not(alone, tmp_path):
    folder, results = alone
    assert run_study(folder / "study.json", folder) == results  # with the very same seconds
    edited = study_file(tmp_path, variants={"=pink | <b>": {"agent_params": {"noise": "none"}}})
    assert [job.finished for job in read_plan(edited, folder).jobs] == [True, True, False, False]


@pytest.mark.slow
def test_a_terminated_study_leaves_no_worker_and_continues_to_the_same_scores(alone, tmp_path):
    process = start(study_file(tmp_path), tmp_path, "--jobs", "2")
    wait_for(lambda: list(tmp_path.rglob("resume.pt")))
    workers = psutil.Process(process.pid).children(recursive=True)
    process.terminate()
    process.communicate(timeout=60)  # every worker holds its pipes
    assert len(workers) >= 2
    wait_for(lambda: all(not w.is_running() or w.status() == psutil.STATUS_ZOMBIE for w in workers))
    assert scores(run_study(tmp_path / "study.json", tmp_path, jobs=1)) == scores(alone[1])


@pytest.mark.slow
def test_workers_find_a_task_that_was_registered_here(tmp_path, monkeypatch):
    class Short(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return np.zeros(1, np.float32), {}

        def step(self, action):
            return np.zeros(1, np.float32), 7.0, True, False, {}

    monkeypatch.setitem(gymnasium.registry, "Short-v0", EnvSpec("Short-v0", Short))
    base = BASE | {"env_params": {"gym_id": "Short-v0"}}
    results = run_study(study_file(tmp_path, base=base, variants={}), tmp_path, jobs=2)
    assert [(trial.error, trial.test_score) for trial in results.trials] == [(None, 7)] * 2


def crash():
    os._exit(1)


# A worker imports this module, by the id below.
gymnasium.register("Crash-v0", crash)


@pytest.mark.slow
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
        ({"grid": {"tao": [1]}}, "Did you mean 'tau'"),
        ({"grid": {"tau": [1] * 20, "gamma": [0] * 20}}, "400 combinations"),
        ({"variants": {"v": {"learner": "no.py:A"}}}, "In 'v': There is no file"),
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
    assert difference([9, 9.1, 9.2], [0, 0.1, 0.2, 0.3, 0.4]).sign == 0  # it takes four a side
    assert difference([9, 9.1, 9.2, 9.3], [0, 0.1, 0.2, 0.3]).sign == 1
    rng = np.random.default_rng(0)
    assert sum(abs(difference(*rng.normal(size=(2, 5))).sign) for _ in range(100)) <= 9


def made_up(curves, tests=None, **more):
    """Results with five seeds of each curve."""
    trials = [
        Trial(
            variant=name,
            seed=seed,
            environment="here",
            scores=curve,
            seconds=range(1, len(curve) + 1),
            steps=[600 * n // len(curve) for n in range(1, len(curve) + 1)],
            test_score=(tests or {}).get(name, 39) + seed / 100,
        )
        for name, curve in curves.items()
        for seed in range(5)
    ]
    return Results(title="", target=30, trials=trials, **more)


def test_learning_slowly_is_told_apart_from_ending_lower():
    curves = {"base": [0, 30, 30], "slow": [0, 1, 30], "low": [0, 30, 30], "stuck": [0, 1, 2]}
    results = made_up(curves, {"low": 35})
    assert results.comparison().splitlines()[3:] == [
        "| slow | 3 | slower, by 1 | 39.02 (39 to 39.04) | no clear difference |",
        "| low | 2 | no clear difference | 35.02 (35 to 35.04) | ends lower, by 4 |",
        "| stuck | never | slower, by at least 1 | 39.02 (39 to 39.04) | no clear difference |",
    ]
    assert "Seeds for each variant: 5. Length in episodes: 3." in results.caption()


def test_a_run_that_ended_first_cannot_be_called_the_faster():
    assert "faster" not in made_up({"base": [0, 0, 0, 30], "short": [0, 0]}).comparison()


def test_a_failed_run_counts_for_nothing():
    results = made_up({"base": [0, 30]})
    results.trials.append(results.trials[0].model_copy(update={"test_score": 0, "error": "died"}))
    assert "| 39.02 (39 to 39.04) |" in results.comparison()
    assert "each variant: 5." in results.caption()


def test_by_steps_runs_with_other_episodes_are_measured_alike():
    results = made_up({"long": [10, 30], "short": [10, 10, 10, 30, 30, 30]}, axis="steps")
    long, short = (results.measure(trials[0]) for trials in results.variants.values())
    assert (long["area"].number, short["area"].number) == (20, 20)
    assert (long["first"].number, short["first"].number) == (600, 400)
    assert results.plot().axes[0].lines[0].get_xdata().tolist() == [300, 600]
    assert results.plot("episode").axes[0].lines[0].get_xdata().tolist() == [1, 2]
    seconds = np.mean([trial.seconds for trial in next(iter(results.variants.values()))], 0)
    assert results.plot("seconds").axes[0].lines[0].get_xdata() == pytest.approx(seconds)


def test_the_interval_of_a_difference_is_a_95_percent_one():
    samples = np.random.default_rng(0).normal(size=(2, 200))
    gap, error = difference(*samples), np.sqrt(samples.var(1).sum() / 200)
    assert gap.high - gap.low == pytest.approx(2 * 1.96 * error, rel=0.05)


def test_a_grid_takes_a_learners_own_key(tmp_path):
    base, grid = BASE | {"learner": f"{ROOT}/examples/d4pg.py:D4PG"}, {"atoms": [5, 9]}
    jobs = read_plan(
        study_file(tmp_path, base=base, variants={}, grid=grid, seeds=[0]), tmp_path
    ).jobs
    assert [job.settings.learner_params.get("atoms") for job in jobs] == [None, 5, 9]
    with pytest.raises(UserError, match=r"D4PG has no key 'atom'\. Its keys: atoms"):
        read_plan(study_file(tmp_path, base=base, grid={"atom": [5]}), tmp_path)


def test_a_run_that_was_broken_off_is_not_counted_until_it_is_finished(tmp_path):
    base = BASE | {"general_params": {"episodes": 2}}
    plan = read_plan(study_file(tmp_path, base=base, variants={}, seeds=[0]), tmp_path)
    (job,) = plan.jobs
    with closing(train(Run.new(changed(job.settings, out=job.folder)))) as training:
        next(training)
    assert not job.finished
    assert gather(plan, {}).variants == {"base": []}
    assert len(run_study(tmp_path / "study.json", tmp_path, jobs=1).trials[0].scores) == 2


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


@pytest.mark.slow
def test_ray_gives_the_same_scores_though_a_worker_is_killed(alone, tmp_path, cluster):
    head, address = cluster
    (tmp_path / "mine.py").write_text("from its_base import Mine as Base\nclass Mine(Base): pass")
    (tmp_path / "its_base.py").write_text(MINE)
    file = study_file(tmp_path, variants={"mine": {"learner": "mine.py:Mine"}})
    process = start(file, tmp_path, "--ray", address)

    def busy():
        """The workers that are training, each in a folder of its own."""
        workers = [p for p in head.children(True) if p.name().startswith("ray::carry_out")]
        return [p for p in workers if any(f.path.endswith(".lock") for f in p.open_files())]

    worker = wait_for(busy)[0]
    assert not any(Path(file.path).is_relative_to(tmp_path) for file in worker.open_files())
    worker.kill()
    for name in ("mine.py", "its_base.py"):  # as on another machine
        (tmp_path / name).rename(tmp_path / f"{name}.away")
    nodes = set()
    while process.poll() is None:
        try:
            nodes |= {p.ppid() for p in busy()}
            process.wait(0.05)
        except (psutil.Error, subprocess.TimeoutExpired):
            continue
    assert process.returncode == 0, process.communicate()[1]
    assert len(nodes) == 2
    there = Results.read(tmp_path)
    assert scores(there)[:2] == scores(alone[1])[:2]
    assert (there.failures, there.differences) == ([], {"mine": "learner=Mine"})
    assert len(list(tmp_path.rglob("checkpoint_actor.pth"))) == 4


def test_a_ray_address_without_a_port_is_refused_at_once(tmp_path):
    with pytest.raises(UserError, match="HOST:PORT"):
        run_study(study_file(tmp_path), tmp_path, ray="cluster")


def test_a_grid_stands_beside_the_named_variants(tmp_path):
    grid = {"tau": [0.5, 1], "agent_params": {"actor_layers": [[4], [4, 4]]}}
    jobs = read_plan(study_file(tmp_path, grid=grid, seeds=[0]), tmp_path).jobs
    assert [job.variant for job in jobs][1:3] == ["=pink | <b>", "tau=0.5, actor_layers=[4]"]
    recipes = [(j.settings.agent_params.tau, j.settings.agent_params.actor_layers) for j in jobs]
    assert recipes[2:] == [(0.5, (4,)), (0.5, (4, 4)), (1, (4,)), (1, (4, 4))]


@pytest.mark.slow
def test_results_list_what_really_differs_and_what_was_not_used(alone, tmp_path):
    assert alone[1].differences == {"=pink | <b>": "noise=pink"}
    assert read_plan(study_file(tmp_path), tmp_path).notes == []
    variants = {"v": {"preset": "default", "general_params": {"seed": 5}}}
    notes = read_plan(study_file(tmp_path, base="one-arm", variants=variants), tmp_path).notes
    assert notes == [
        "v: seed is not used: the study's seeds are.",
        "v: its preset keeps the base's arms=1.",
    ]


@pytest.mark.slow
def test_a_learners_runs_are_trained_anew_when_its_code_changes(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    base = BASE | {"general_params": {"episodes": 1}}
    file = study_file(tmp_path, base=base, variants={"m": {"learner": "mine.py:Mine"}}, seeds=[0])
    results = run_study(file, tmp_path / "out", jobs=1)
    assert (results.failures, results.differences) == ([], {"m": "learner=Mine"})
    for text, finished in ((MINE + "# a comment", True), (MINE.replace("abs", "square"), False)):
        (tmp_path / "mine.py").write_text(text)
        assert [job.finished for job in read_plan(file, tmp_path / "out").jobs] == [True, finished]


def test_a_users_own_results_are_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(UserError, match=r"results\.csv that no study wrote"):
        run_study(study_file(tmp_path), tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_tabulating_reads_each_run_a_fixed_number_of_times():
    reads = []

    class Counted(list):
        def __len__(self):
            reads.append(1)
            return super().__len__()

    trials = [Trial(variant="v", seed=n, environment="", seconds=[1]) for n in range(300)]
    for trial in trials:
        trial.scores = Counted([1.0])
    assert len(Results(title="", target=30, trials=trials).csv().splitlines()) == 301
    assert len(reads) < 10 * 300
