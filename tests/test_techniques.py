"""What the `sprint` and `hard` presets add: relabelled goals, and noise that fades."""

from itertools import islice

import numpy as np
import pytest
from helpers import SHIPPED, filled, tiny, trained

from ddpg_lab import UserError, load_actor, load_settings, make_env
from ddpg_lab.envs.episodes import Step, play
from unity_reacher.simulator.features import GOAL
from unity_reacher.simulator.physics import GOAL_SPEED
from unity_reacher.simulator.relabelling import bearing, give_goals


@pytest.mark.parametrize(("size", "speed"), [(5, 1), (2, 3)])
def test_a_relabelled_step_is_what_the_simulator_gives_for_that_goal(size, speed):
    actor, rng = load_actor(SHIPPED), np.random.default_rng(0)
    task = {"goal_size": size, "goal_speed": speed}
    steps = play(
        make_env(load_settings(**task)), lambda s: actor(s) + rng.normal(0, 0.5, (20, 4)), 0
    )
    seen = Step(*map(np.concatenate, zip(*islice(steps, 100), strict=True)))
    states, next_states, count = seen.states, seen.next_states, len(seen.states)
    angles = bearing(states[:, GOAL : GOAL + 3].T) + rng.normal(0, 0.3, count)
    rewards = give_goals(states, next_states, angles, rng.uniform(-speed, speed, count), size)

    env = make_env(load_settings(arms=count, **task))
    env.reset(options={"observations": states})
    really_next, really_paid, *_ = env.step(seen.actions)
    assert np.median(np.abs(really_next - next_states).max(1)) < 1e-4
    np.testing.assert_allclose(really_next[:, GOAL:], next_states[:, GOAL:], atol=1e-4)
    assert 0.05 < np.mean(really_paid > 0) < 0.95
    assert np.mean(np.isclose(rewards, really_paid)) > 0.95


def test_only_the_share_is_relabelled_and_the_buffer_keeps_what_happened():
    agent = filled(relabel=0.25, goal_speed=0.5)
    before, agent.buffer.choose = agent.buffer.rows.copy(), np.arange
    agent.learn(sample := agent.buffer.sample(128))
    differs = sample.states != before[:128, :33]
    assert list(np.flatnonzero(differs.any(1))) == list(range(32))
    assert list(np.flatnonzero(differs.any(0))) == [GOAL, GOAL + 2, GOAL_SPEED]
    assert np.abs(sample.states[:32, GOAL_SPEED]).max() <= 0.5
    assert (agent.buffer.rows == before).all()


def test_relabelling_is_refused_where_it_would_be_untrue(tmp_path):
    with pytest.raises(UserError, match="use n_step 1"):
        tiny(relabel=0.5, n_step=2)
    with pytest.raises(UserError, match="only the Reacher's goals"):
        trained(tmp_path / "run", relabel=0.5, gym_id="Pendulum-v1")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("half_life", "share"), [(30, 0.25), (5, 0.1)])
def test_noise_halves_down_to_its_floor(half_life, share):
    agent = filled(noise_half_life=half_life, noise_floor=0.1, noise="gaussian", noise_sigma=0.4)
    agent.reset(0)
    states = np.zeros((20, 33), np.float32)
    noise = [agent.act(states) - agent.greedy(states) for _ in range(100)]  # after 60 steps
    assert np.std(noise) == pytest.approx(0.4 * share, rel=0.05)
