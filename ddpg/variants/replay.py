"""Options of replay. Each wraps one method of whatever buffer the agent has."""

import numpy as np

from unity_reacher.simulator.mirrors import ACTION_SIGNS, STATE_SIGNS, images
from unity_reacher.simulator.relabelling import bearing, give_goals, hands

from ..agent import Agent
from ..buffer import Batch
from ..envs.episodes import Step
from ..settings.schema import Settings
from ..support.sources import watch

OBSERVE_EVERY = 25  # steps: neighbouring states are alike


def mirror(agent: Agent, settings: Settings) -> None:
    """The buffer remembers each step together with its three mirror images."""
    add = agent.buffer.add
    vars(agent.buffer)["add"] = lambda step: add(with_mirror_images(step))


def with_mirror_images(step: Step) -> Step:
    return Step(
        images(step.states, STATE_SIGNS),
        images(step.actions, ACTION_SIGNS),
        np.concatenate([step.rewards] * 4),
        images(step.next_states, STATE_SIGNS),
        *np.concatenate([np.array(step[4:])] * 4, axis=1),  # the flags
    )


def relabel(agent: Agent, settings: Settings) -> None:
    """A share of each batch is replayed as if its goals had been near the hands.

    This is hindsight replay (Andrychowicz et al., 2017). The buffer keeps what really happened.
    """
    sample, p, goals = agent.buffer.sample, agent.params, settings.env_params

    def relabelled(size: int) -> Batch[np.ndarray]:
        batch, count = sample(size), round(p.relabel * size)
        states, next_states = batch.states[:count], batch.next_states[:count]
        angles = bearing(hands(states)) + agent.rng.normal(0, np.radians(p.relabel_spread), count)
        speeds = agent.rng.uniform(-1, 1, count) * goals.goal_speed
        batch.rewards[:count] = give_goals(states, next_states, angles, speeds, goals.goal_size)
        return batch

    vars(agent.buffer)["sample"] = relabelled


def scale_inputs(agent: Agent, settings: Settings) -> None:
    """The inputs' running mean and spread follow the states that go into the buffer."""
    add = agent.buffer.add

    def observed(step: Step) -> None:
        if agent.steps % OBSERVE_EVERY == 0:
            agent.inputs.observe(agent.tensor(step.states))
        add(step)

    vars(agent.buffer)["add"] = observed


watch(__name__)
