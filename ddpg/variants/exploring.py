"""Options of exploration, for whatever noise the agent has."""

import numpy as np

from ..agent import Agent
from ..settings.schema import Settings
from ..support.sources import watch


def fade(agent: Agent, settings: Settings) -> None:
    """The noise halves every `noise_half_life` steps, down to `noise_floor`."""
    noise, explore = agent.noise, agent.noise.explore

    def fading(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        faded = agent.pace.noise_scale * 0.5 ** (agent.steps / agent.params.noise_half_life)
        noise.strength = noise.sigma * max(faded, settings.trainer_params.noise_floor)
        return explore(states, actions)

    vars(noise)["explore"] = fading


def warm_up(agent: Agent, settings: Settings) -> None:
    """Act at random for the first `warmup_steps`, and learn meanwhile if `warmup_updates`."""
    act, updates_due, p = agent.act, agent.updates_due, agent.params

    def random_at_first(states: np.ndarray) -> np.ndarray:
        if agent.steps < p.warmup_steps:
            return agent.rng.uniform(-1, 1, (len(states), agent.task.action_size))
        return act(states)

    def due_later() -> int:
        return updates_due() if p.warmup_updates or agent.steps > p.warmup_steps else 0

    vars(agent).update(act=random_at_first, updates_due=due_later)


watch(__name__)
