"""The notebook's interactive parts: live training, and choosing what to replay."""

import html
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import ipywidgets as widgets
from IPython.display import Image, Markdown, display

from ..errors import UserError
from ..runs.foreign.layers import ACTIVATIONS, NORM_SIDES
from ..runs.run import Run
from ..runs.weights import load_actor
from ..settings.schema import Settings
from ..training import train
from .plots import score_curve
from .replay import MAX_ARMS, Replay

REDRAW_EVERY = 2.0  # seconds


def train_live(run: Run, episodes: int | None = None) -> Run:
    """Train with a progress bar and a live chart. Interrupting keeps what was learned."""
    total = episodes or run.settings.general_params.episodes
    bar, label = widgets.IntProgress(len(run.history), max=total), widgets.Label("starting")
    display(widgets.HBox([bar, label]))
    chart = display(Markdown("*The chart appears after the first episode.*"), display_id=True)
    drawn = 0.0
    try:
        with closing(train(run, episodes)) as training:
            for episode in training:
                bar.value = episode.episode
                label.value = f"episode {episode.episode} of {total}: score {episode.score:.2f}"
                if chart and time.monotonic() > drawn + REDRAW_EVERY:
                    chart.update(score_curve(run))
                    drawn = time.monotonic()
        bar.bar_style = "success"
    except KeyboardInterrupt:
        bar.bar_style = "warning"
        print(f"Interrupted. To go on, set RESUME = {run.folder.as_posix()!r}")
    if run.history:
        if chart:
            chart.update(score_curve(run))
        print(
            f"{len(run.history)} episodes in {run.history[-1].seconds:.0f} s, saved in {run.folder}"
        )
    return run


def side_by_side(checkpoints: Mapping[str, Path], settings: Settings, arms: int = 3) -> None:
    """A player, then an animation for viewers that run no scripts."""
    try:
        replay = Replay(checkpoints, settings, arms=arms)
    except UserError as error:
        print(error)
    else:
        display(replay, Image(replay.animation("png", steps=70)))


def replay_controls(checkpoints: Mapping[str, str | Path], settings: Settings) -> widgets.VBox:
    """A player, with controls for the checkpoint and the goal."""
    env = settings.env_params
    lazy = {"continuous_update": False}
    choice = widgets.Dropdown(options=list(checkpoints), description="checkpoint")
    file = widgets.Text(
        description="or a file", placeholder="anyone's actor.pth, then Enter", **lazy
    )
    size = widgets.FloatSlider(
        env.goal_size, min=min(1, env.goal_size), max=max(10, env.goal_size), step=0.5, **lazy
    )
    speed = widgets.FloatSlider(env.goal_speed, max=max(5, env.goal_speed), step=0.25, **lazy)
    size.description, speed.description = "goal size", "goal speed"
    activation = widgets.Dropdown(options=list(ACTIVATIONS), description="activation")
    side = widgets.Dropdown(options=NORM_SIDES, description="norm side")
    assumptions, player = widgets.HBox([activation, side]), widgets.HTML()

    def refresh(change: object = None) -> None:
        path = file.value.strip().strip("\"'") or checkpoints[choice.value]
        assumptions.layout.display = None if file.value else "none"
        try:
            actor = load_actor(path, activation.value, side.value)
            goal = {"goal_size": size.value, "goal_speed": speed.value}
            player.value = Replay(
                actor, settings, arms=min(env.arms, MAX_ARMS), **goal
            )._repr_html_()
        except UserError as error:
            player.value = f'<p role="alert">{html.escape(str(error))}</p>'

    def choose(change: object) -> None:
        if file.value:
            file.value = ""  # which refreshes
        else:
            refresh()

    choice.observe(choose, "value")
    for control in (file, size, speed, activation, side):
        control.observe(refresh, "value")
    refresh()
    return widgets.VBox(
        [widgets.HBox([choice, file]), assumptions, widgets.HBox([size, speed]), player]
    )
