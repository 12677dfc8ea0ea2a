"""Networks, inputs, noise and the buffer, against known answers."""

import numpy as np
import pytest
import torch
from helpers import learner_for, make_step, tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from ddpg.buffer import ReplayBuffer
from ddpg.noise import OUNoise
from ddpg_lab import load_settings, make_env
from ddpg_lab.inputs import Inputs, hand_to_goal
from ddpg_lab.variants.noises import GaussianNoise, PinkNoise
from ddpg_lab.variants.params import Params
from ddpg_lab.variants.replay import NStep
from unity_reacher.drawing.scene import landmarks


def shapes(network):
    return [tuple(layer.weight.shape) for layer in network.children() if hasattr(layer, "weight")]


def test_classic_is_the_published_recipe():
    settings = load_settings(preset="classic")
    p, agent = settings.agent_params, learner_for(settings)
    assert (p.gamma, p.tau, p.actor_lr, p.critic_lr) == (0.99, 1e-3, 1e-4, 1e-4)
    assert (p.batch_size, p.buffer_size, p.n_step, p.actor_every) == (128, 100_000, 1, 1)
    assert (agent.noise.theta, agent.noise.sigma, agent.noise.dt) == (0.15, 0.2, 0.01)
    assert shapes(agent.actor) == [(256, 33), (128, 256), (4, 128)]
    assert shapes(agent.critic) == [(256, 33), (128, 260), (1, 128)]
    names = [f"fc{n}.{kind}" for n in (1, 2, 3) for kind in ("weight", "bias")]
    assert list(agent.actor.state_dict()) == names


@pytest.mark.parametrize("preset", ["default", "classic"])
def test_initial_weights_follow_fan_in_not_fan_out(preset):
    actor = learner_for(load_settings(preset=preset)).actor
    largest = [layer.weight.abs().max().item() for layer in (actor.fc1, actor.fc2, actor.fc3)]
    assert largest == pytest.approx([33**-0.5, 256**-0.5, 0.003], rel=0.02)


def test_the_way_to_the_goal_is_short_exactly_when_it_pays():
    env = make_env(tiny(arms=500, goal_speed=0))
    env.reset(seed=0)
    for _ in range(30):
        seen = env.step(np.random.default_rng(0).uniform(-1, 1, (500, 4)))[0]
    way = hand_to_goal(torch.tensor(seen)).numpy()
    _, hand, goal = landmarks(seen).swapaxes(0, 1)
    np.testing.assert_allclose(way[:, :3], goal - hand, atol=1e-5)
    rewards = env.step(np.zeros((500, 4)))[1]
    assert (way[:, 3] < 3.5).any()
    assert (rewards[way[:, 3] < 3.5] > 0).all()
    assert (rewards[way[:, 3] > 9] == 0).all()


def test_scaling_finds_the_mean_and_spread():
    inputs, rng = Inputs(2, scale=True), np.random.default_rng(0)
    states = torch.tensor(rng.normal([5, -2], [3, 1], (100_000, 2)), dtype=torch.float32)
    for batch in states[states[:, 0].argsort()].split(1000):
        inputs.observe(batch)
    assert inputs(states).mean(0).tolist() == pytest.approx([0, 0], abs=0.01)
    assert inputs(states).std(0).tolist() == pytest.approx([1, 1], abs=0.01)


def draws(noise, steps):
    return np.array([noise.sample() for _ in range(steps)]).reshape(steps, -1)


@pytest.mark.parametrize(
    ("sigma", "theta", "dt"), [(0.2, 0.15, 0.01), (0.2, 0.15, 1), (0.9, 0.5, 1)]
)
def test_ou_has_no_bias_and_the_spread_and_memory_that_the_docs_state(sigma, theta, dt):
    noise = OUNoise((250, 4), sigma, theta, dt)
    x = draws(noise, 5000)[2500:]
    memory, spread = -1 / np.log(1 - theta * dt), sigma / np.sqrt(theta * (2 - theta * dt))
    lag = round(memory)
    assert abs(x.mean()) < 0.03
    assert x.std() == pytest.approx(spread, rel=0.05)
    assert np.mean(x[lag:] * x[:-lag]) / x.var() == pytest.approx(np.exp(-lag / memory), abs=0.05)
    noise.reset(seed=1)
    assert not noise.x.any()


@pytest.mark.parametrize(
    "noise", [GaussianNoise((3, 4), 0.5), OUNoise((3, 4), 0.5, 0.9, 1), PinkNoise((3, 4), 0.5)]
)
def test_every_arm_and_action_has_its_own_noise(noise):
    x = draws(noise, 20_000)
    assert x.std() == pytest.approx(0.5, rel=0.05)
    assert np.abs(np.corrcoef(x.T) - np.eye(12)).max() < 0.2


def test_pink_power_falls_as_one_over_frequency():
    frequency, power = signal.periodogram(draws(PinkNoise((50, 4), 1), 1024), axis=0)
    slope = np.polyfit(np.log(frequency[1:-1]), np.log(power.mean(1)[1:-1]), 1)[0]
    assert slope == pytest.approx(-1, abs=0.05)


def test_parameter_noise_adapts_to_its_spread_and_differs_by_arm():
    agent = learner_for(tiny(noise="parameter", noise_sigma=0.6, arms=30))
    agent.reset(0, noise_scale=0.5)
    states = np.ones((30, 33), np.float32)
    shifts = np.array([agent.act(states) - agent.greedy(states) for _ in range(200)])
    assert np.sqrt(np.mean(shifts[100:] ** 2)) == pytest.approx(0.3, rel=0.1)
    assert len(np.unique(shifts[-1], axis=0)) == 30


def played(agent, *steps):
    for step in steps:
        agent.step(*step[:5], ended=step.ended, usable=step.usable)
    return agent


def stepped(n_step, *steps):
    return played(NStep(1, 1, 1, 0, Params(gamma=0.5, n_step=n_step, buffer_size=10)), *steps)


def stored(buffer):
    batch = buffer.columns(buffer.rows[: len(buffer)])
    return np.c_[batch.states, batch.rewards, batch.discounts, batch.next_states].tolist()


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ({"ended": True}, [[0, 2, 0.25, 2], [1, 2, 0.5, 2]]),
        ({"terminated": True}, [[0, 2, 0, 2], [1, 2, 0, 2]]),
        ({"ended": True, "usable": False}, [[0, 1, 0.5, 1]]),
    ],
    ids=["a time limit bootstraps", "a true end does not", "Unity's last step is dropped"],
)
def test_n_step_returns_stop_at_the_end(end, expected):
    agent = stepped(3, make_step(0, 1.0), make_step(1, 2.0, **end), make_step(50, 100.0))
    agent.reset()
    played(agent, make_step(70))
    assert stored(agent.buffer) == [*expected, [50, 100, 0.5, 51]]


def test_arms_end_separately():
    agent = stepped(2, make_step(0, terminated=[True, False], arms=2), make_step(1, arms=2))
    assert stored(agent.buffer) == [[0, 1, 0, 1], [0, 1.5, 0.25, 2]]


@given(capacity=st.integers(2, 30), arms=st.integers(1, 7), steps=st.integers(1, 30))
def test_the_ring_keeps_the_newest(capacity, arms, steps):
    buffer = ReplayBuffer(capacity, 1, 1)
    for state in range(steps):
        buffer.store(np.full((arms, 5), state))
    newest = np.repeat(range(steps), arms)[-capacity:].tolist()
    assert sorted(row[0] for row in stored(buffer)) == newest
    assert set(buffer.sample(2000).states.ravel()) == set(newest)
