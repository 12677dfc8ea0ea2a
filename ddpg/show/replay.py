"""Recording episodes, and showing them as a stand-alone page or as an animation."""

import base64
import html
import io
import json
from collections.abc import Mapping
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..envs import env_name, make_env, sizes
from ..envs.episodes import TESTING, episode_seed, play
from ..envs.reacher import physics, scene
from ..envs.reacher.env import STEPS_PER_SECOND
from ..errors import UserError
from ..runs.weights import SavedActor, load_actor
from ..settings.loading import changed, load_settings
from ..settings.schema import Settings
from ..support.files import write_atomically
from ..support.machine import one_thread

MAX_ARMS, MAX_ACTORS = 100, 12
UNITS = 1000  # a page holds positions and rewards as 16-bit thousandths
FORMATS = (".html", ".gif", ".png")
Actor = SavedActor | str | Path


class Recording(NamedTuple):
    points: np.ndarray  # (frames, arms, elbow/hand/goal, xyz); frame 0 is the start
    rewards: np.ndarray  # (frames, arms), paid on the way to each frame


@one_thread()
def record(actor: SavedActor, settings: Settings) -> Recording:
    """One noise-free episode. The same settings give every actor the same goals."""
    with closing(make_env(settings)) as env:
        if sizes(env) != (33, 4):
            raise UserError(f"Replays draw the Reacher, not {env_name(settings.env_params)}")
        actor.check_sizes(33, 4)
        steps = list(play(env, actor, episode_seed(settings.general_params.seed, TESTING, 0)))
    seen = [steps[0].states] + [np.where(s.usable[:, None], s.next_states, s.states) for s in steps]
    rewards = [0 * steps[0].rewards] + [step.rewards * step.scored for step in steps]
    return Recording(scene.landmarks(np.array(seen)), np.array(rewards))


class Replay:
    """One actor, or several by name, side by side. In a notebook it shows itself as a player."""

    def __init__(
        self,
        actors: Actor | Mapping[str, Actor],
        settings: Settings | None = None,
        **overrides: Any,
    ) -> None:
        settings = changed(settings or load_settings(), **overrides)
        named = actors if isinstance(actors, Mapping) else {"": actors}
        if not 1 <= len(named) <= MAX_ACTORS or settings.env_params.arms > MAX_ARMS:
            raise UserError(f"A replay shows 1 to {MAX_ACTORS} actors, on up to {MAX_ARMS} arms")
        loaded = {k: a if isinstance(a, SavedActor) else load_actor(a) for k, a in named.items()}
        self.recordings = {name: record(actor, settings) for name, actor in loaded.items()}
        self.notes = [actor.note for actor in loaded.values() if actor.note]
        self.goal_size = settings.env_params.goal_size
        self.environment = env_name(settings.env_params)

    def __repr__(self) -> str:
        scores = [
            f"{name} {r.rewards.sum(0).mean():.2f}".strip() for name, r in self.recordings.items()
        ]
        return f"Replay (score {', '.join(scores)}; {self.environment})"

    def _repr_html_(self) -> str:
        page = html.escape(self.page())
        style = "width:100%;height:520px;border:0"
        return f'<iframe title="Replay" srcdoc="{page}" style="{style}"></iframe>'

    def page(self) -> str:
        """A whole HTML page, which needs no kernel and no network."""
        data = {
            "actors": [_packed(name, recording) for name, recording in self.recordings.items()],
            "units": UNITS,
            "goalSize": self.goal_size,
            "orbit": physics.GOAL_ORBIT,
            "stepsPerSecond": STEPS_PER_SECOND,
            "footer": " ".join([f"Noise-free. Environment: {self.environment}.", *self.notes]),
            "look": scene.LOOK,
            "camera": [scene.YAW, scene.PITCH, scene.DISTANCE, scene.HALF_VIEW, scene.AIM],
        }
        page, script = (
            (files("ddpg.show") / f).read_text("utf-8") for f in ("player.html", "player.js")
        )
        text = json.dumps(data).replace("<", r"\u003c")  # a name must not end the script
        return page.replace("/* script */", f"const data = {text};\n{script}")

    def animation(self, kind: str = "png", steps: int = 100) -> bytes:
        """The first arm's first steps in real time, as an animated "png" or "gif"."""
        steps = min(steps, *(len(r.rewards) - 1 for r in self.recordings.values()))
        frames = [self._frame(t) for t in np.arange(0, steps, 0.5)]
        sampler = np.concatenate([np.asarray(frame) for frame in frames[:: len(frames) // 8 + 1]])
        palette = Image.fromarray(sampler).quantize(48, Image.Quantize.MAXCOVERAGE)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in frames)
        data = io.BytesIO()
        first.save(
            data, kind, save_all=True, append_images=rest, duration=500 / STEPS_PER_SECOND, loop=0
        )
        return data.getvalue()

    def save(self, path: str | Path) -> None:
        path = Path(path)
        kind = check_format(path)
        write_atomically(path, self.page() if kind == "html" else self.animation(kind))

    def _frame(self, time: float) -> Image.Image:
        step, part = int(time), time % 1
        rows = -(-len(self.recordings) // 4)
        columns = -(-len(self.recordings) // rows)
        size = 360 if columns == 1 else 220
        sheet = Image.new("RGB", (size * columns, size * rows), scene.LOOK["sky"])
        for index, (name, (points, rewards)) in enumerate(self.recordings.items()):
            pose = (1 - part) * points[step, 0] + part * points[step + 1, 0]
            caption = f"step {step}   score {rewards[: step + 1, 0].sum():.2f}"
            title = name or self.environment
            tile = scene.draw(pose, self.goal_size, rewards[step, 0] > 0, size, title, caption)
            sheet.paste(tile, (size * (index % columns), size * (index // columns)))
        return sheet


def check_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"A replay's name must end in {', '.join(FORMATS)}, unlike {path.name}")
    return path.suffix.lower()[1:]


def _packed(name: str, recording: Recording) -> dict[str, Any]:
    frames, arms = recording.rewards.shape
    rows = np.dstack([recording.points.reshape(frames, arms, 9), recording.rewards])
    numbers = base64.b64encode(np.round(rows * UNITS).astype("<i2").tobytes()).decode()
    return {"name": name, "frames": frames, "arms": arms, "numbers": numbers}
