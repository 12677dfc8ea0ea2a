"""Each piece of advice, on a run that really has the fault."""

import re

import numpy as np
import pytest
from helpers import ROOT, tiny, trained

from ddpg.agent import Agent
from ddpg_lab import Run, load_settings, train
from ddpg_lab.runs.advice import fallen, slowed_too_soon
from ddpg_lab.show.text import verdict
from ddpg_lab.study import Results
from ddpg_lab.study.plan import read_plan


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_pinned_actions_are_named_once_in_the_shell_the_log_and_the_notebook(shell, seed):
    flags = "--preset classic --actor-lr 0.01 --updates-per-step 0.1 --arms 5 --episodes 3".split()  # noqa: SIM905
    code, _, said = shell("train", *flags, "--seed", seed, "--out", "run")
    assert code == 0
    said += shell("train", "--resume", "run", "--episodes", 5)[2]
    run = Run("run")
    assert "tanh_penalty (0)" in run.advice["pinned_actions"]
    assert "actor_lr (0.01)" in run.advice["pinned_actions"]
    for place in (said, (run.folder / "train.log").read_text(), verdict(run).data):
        assert place.count("pinned at their limits") == 1


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"batch_size": 100_000, "buffer_size": 100_000}, "batch_size"),
        ({"algorithm": "ppo", "rollout_steps": 100_000}, "rollout_steps"),
        ({"warmup_steps": 5000}, "warmup_steps"),
        ({"updates_per_step": 1e-5}, "updates_per_step"),
    ],
)
@pytest.mark.slow
def test_no_update(tmp_path, changes, key):
    advice = trained(tmp_path, episodes=1, **changes).advice
    assert list(advice) == ["no_update"]
    assert key in advice["no_update"]


def test_no_reward(tmp_path):
    run = trained(tmp_path, noise="none", actor_lr=1e-6, arms=5, episodes=2)
    assert run.scores == [0, 0]
    assert list(run.advice) == ["no_reward"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_critic_far_above_what_was_earned(tmp_path, seed):
    class Undiscounted(Agent):
        def target(self, batch):
            return super().target(batch._replace(discounts=1.0))

    changes = {"updates_per_step": 0.3, "tau": 1, "goal_size": 14, "arms": 5, "seed": seed}
    run = trained(tmp_path, Undiscounted, episodes=4, **changes)
    assert "Lower gamma (0.92) or tau (1)" in run.advice["optimism"]
    assert run.history[-1].estimate > 2 * run.history[-1].earned


@pytest.mark.slow
def test_a_collapse_says_where_the_best_weights_are(tmp_path):
    class Forgetful(Agent):
        def step(self, *played):
            super().step(*played)
            if self.steps > 2001:
                self.actor.fc3.weight.data *= 0
                self.actor.fc3.bias.data *= 0

    start = {"start_from": ROOT / "results" / "published", "noise_sigma": 0.1, "actor_lr": 1e-9}
    settings = load_settings(out=tmp_path, episodes=5, updates_per_step=0.01, **start)
    run = Run.new(settings)
    list(train(run, learner=Forgetful))
    assert min(run.scores[:2]) > 35 > 1 > max(run.scores[2:])
    assert "are in best_actor.pth" in run.advice["collapse"]


def test_a_fall_needs_a_real_peak():
    rng = np.random.default_rng(0)
    assert fallen([1, 10, 26, 26, 8, 6], 20, 30) == (26, 7)
    for _ in range(50):
        assert not fallen(rng.uniform(0, 3, 40), 20, 30)
        assert not fallen(np.linspace(0, 39, 40) + rng.normal(0, 2, 40), 20, 30)


@pytest.mark.parametrize("study", ["default", "presets", "algorithms", "sprint", "hard"])
def test_the_healthy_presets_got_none(study, tmp_path):
    results = Results.read(ROOT / "studies" / study)
    assert results.format >= 2  # which records advice
    advice = [note for note in results.notes if ", seed " in note]
    # With no penalty before tanh, classic's actor can really be pinned for a while.
    assert [note for note in advice if not re.match("classic, .*pinned", note)] == []
    jobs = read_plan(ROOT / "studies" / f"{study}.json", tmp_path).jobs
    for job, trial in zip(jobs, results.trials, strict=True):
        p = job.settings.trainer_params
        if p.late_after is not None:
            assert not slowed_too_soon(trial.scores[: p.late_after + 2], p)


def test_updates_that_become_rare_before_the_task_is_learned(tmp_path):
    run = trained(tmp_path / "rare", late_after=1, episodes=2)
    assert "cut_short" not in run.advice
    list(train(run, 3))
    assert "only 4% of the updates" in run.advice["cut_short"]
    assert "late_after (1)" in run.advice["cut_short"]
    assert "cut_short" not in trained(tmp_path / "steady", late_after=1, late_updates=1).advice


def test_a_slow_start_is_healthy(tmp_path):
    run = Run.new(tiny(preset="classic", out=tmp_path, arms=10))
    list(train(run))
    assert max(run.scores) < 3
    assert not run.advice


@pytest.mark.slow
def test_a_stuck_run_of_a_readers_code_points_to_the_check(tmp_path):
    class Idle(Agent):
        def act(self, states):
            return self.rng.uniform(-1, 1, (len(states), 4))

    advice = trained(tmp_path, Idle, episodes=10, arms=20, updates_per_step=0.005).advice
    assert list(advice) == ["no_progress"]
    assert [text.rpartition(": ")[2] for text in advice.values()] == ["ddpg_lab.check(Idle)"]
