"""One episode of some actors, and the forms in which it can be shown or saved."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from unity_reacher.drawing.scene import landmarks
from unity_reacher.paths import user_path

from ...checkpoints import load_critic
from ...envs import env_name
from ...errors import UserError
from ...evaluation import settings_for
from ...own.loading import Named
from ...settings.schema import Settings
from ...support.files import write_atomically
from .animation import animate, arms_drawn
from .critic import NO_CRITIC, CriticView, consult, heights_and_arrows
from .page import build, framed, packed
from .recording import Actors, Recording, opened, remarks, title, watch

MAX_ARMS, MAX_ACTORS = 100, 12
FORMATS = (".html", ".gif", ".png")
STEPS = 100  # in an animation
BANDS = 12  # of colour in a map of Q


class Replay:
    """One actor, or several by name, side by side. In a notebook it shows itself as a player.

    All play the task that the first was trained on, but for the keys that are given.
    """

    def __init__(
        self,
        actors: Actors,
        settings: Settings | None = None,
        *,
        learner: Named = None,
        **overrides: Any,
    ) -> None:
        self.actors, self._learner = opened(actors, learner), learner
        limits = f"A replay shows 1 to {MAX_ACTORS} actors, on up to {MAX_ARMS} arms"
        if not 1 <= len(self.actors) <= MAX_ACTORS:
            raise UserError(limits)
        self.settings = settings_for(next(iter(self.actors.values())), settings, **overrides)
        if self.settings.env_params.arms > MAX_ARMS:
            raise UserError(limits)
        self.recordings: dict[str, Recording] = {}
        self._first_arm: dict[str, np.ndarray] = {}
        for name, actor in self.actors.items():
            states, rewards = watch(actor, self.settings)
            self.recordings[name] = Recording(landmarks(states), rewards)
            self._first_arm[name] = states[:-1, 0].copy()
        self._views: dict[str, CriticView] = {}
        self.notes = [actor.note for actor in self.actors.values() if actor.note]
        self.goal_size = self.settings.env_params.goal_size
        self.environment = env_name(self.settings.env_params)

    def __repr__(self) -> str:
        scores = [f"{name} {each.score:.2f}".strip() for name, each in self.recordings.items()]
        return f"Replay (score {', '.join(scores)}; {self.environment})"

    def _repr_html_(self) -> str:
        return framed(self.page(), "Replay")

    @property
    def steps(self) -> int:
        return min(len(recording.rewards) for recording in self.recordings.values()) - 1

    @property
    def arms(self) -> int:
        return next(iter(self.recordings.values())).rewards.shape[1]

    def title(self, name: str) -> str:
        return title(name, self.actors[name])

    def critic_view(self, name: str = "") -> CriticView:
        """What the critic that was saved with an actor makes of its first arm's episode."""
        if name not in self.actors:
            raise UserError(f"The actors here are {list(self.actors)}, and {name!r} is not one")
        if name not in self._views:
            actor, states = self.actors[name], self._first_arm[name]
            try:
                critic = load_critic(actor.path, self._learner) or NO_CRITIC
            except UserError as error:  # the actor can still be watched
                critic = f"Its critic cannot be opened. {error}"
            rewards, gamma = self.recordings[name].rewards[1:, 0], self.settings.agent_params.gamma
            self._views[name] = consult(critic, states, actor(states), rewards, gamma)
        return self._views[name]

    def page(self, arms: int | None = None, critic: bool | None = None, view_key: str = "") -> str:
        """A whole HTML page, which needs no kernel and no network.

        It holds only the first `arms`, if given. `critic` opens the critic's view, or leaves it
        out; by default a lone actor has it behind a button. A page takes over the camera of the
        last one in its notebook with the same `view_key`.
        """
        consulted = len(self.actors) == 1 if critic is None else critic
        actors = [
            {
                "name": self.title(name),
                "summary": recording.summary,
                "points": packed(recording.points[:, :arms], 0.01),
                "rewards": packed(recording.rewards[:, :arms], 0.001),
                "critic": _for_page(self.critic_view(name)) if consulted else None,
            }
            for name, recording in self.recordings.items()
        ]
        return build(
            f"Replay: {', '.join(map(self.title, self.actors))}",
            "player.html",
            ("critic.js", "player.js"),
            actors=actors,
            goalSize=self.goal_size,
            footer=self._footer(),
            bands=colormaps["viridis"](np.linspace(0, 1, BANDS), bytes=True).tolist(),
            criticOpen=bool(critic),
            viewKey=view_key,
        )

    def animation(self, kind: str = "png", steps: int = STEPS) -> bytes:
        """The first steps in real time, as an animated "png" or "gif"."""
        if kind.lower() not in ("png", "gif"):
            raise UserError(f"An animation is a 'png' or a 'gif', not {kind!r}")
        if steps < 1:
            raise UserError(f"steps must be 1 or more, not {steps}")
        named = [(self.title(name), recording) for name, recording in self.recordings.items()]
        steps = min(steps, self.steps)
        return animate(named, self.goal_size, self.environment, steps, kind.lower())

    def animation_holds(self, steps: int | None = None) -> str:
        """How much of the episode an animation shows, in words."""
        arms = arms_drawn(len(self.actors), self.arms)
        some = f", on {arms} of the {self.arms} arms" if arms < self.arms else ""
        return f"{min(steps or STEPS, self.steps):,} of the episode's {self.steps:,} steps{some}"

    def save(self, path: str | Path, steps: int | None = None) -> None:
        """A page of the whole episode, or an animation of its first `steps`."""
        path = user_path(path)
        kind = check_format(path, steps)
        steps = STEPS if steps is None else steps
        write_atomically(path, self.page() if kind == "html" else self.animation(kind, steps))

    def _footer(self) -> str:
        names_of: dict[str, list[str]] = {}
        for name, actor in self.actors.items():
            names_of.setdefault(remarks(actor, self.environment), []).append(name)
        lines = [
            text if len(names) == len(self.actors) else f"{', '.join(names)}: {text}"
            for text, names in names_of.items()
            if text
        ]
        return " ".join([f"Noise-free. Environment: {self.environment}.", *lines])


def check_format(path: Path, steps: int | None = None) -> str:
    kind = path.suffix.lower()
    if kind not in FORMATS:
        raise UserError(f"A replay's name must end in {', '.join(FORMATS)}, unlike {path.name}")
    if kind == ".html" and steps is not None:
        raise UserError("steps is for a .gif or .png: a page holds the whole episode")
    return kind[1:]


def _for_page(view: CriticView) -> dict[str, Any]:
    rows = {"actions": packed(view.actions, 0.01), "earned": packed(view.earned, 1e-4)}
    curves = [view.earned]
    if view.estimates is not None:
        rows["estimates"] = packed(view.estimates, 1e-4)
        curves.append(view.estimates)
    if view.maps is not None and view.slopes is not None:
        heights, arrows = heights_and_arrows(view.maps, view.slopes)
        limits = np.stack([view.maps.min((1, 2, 3)), view.maps.max((1, 2, 3))], 1)
        rows |= {"maps": packed(heights, 0.01), "arrows": packed(arrows, 0.01)}
        rows["limits"] = packed(limits, 1e-4)
    span = [min(float(np.min(curves)), 0), max(float(np.max(curves)), 0.01)]
    return rows | {"range": span, "symbol": view.symbol, "why": view.why}
