"""The notebook's interactive parts: live training, and choosing what to replay."""

import time
from contextlib import closing

import ipywidgets as widgets
from IPython.display import Markdown, display

from ..runs.run import Run
from ..training import train
from .plots import score_curve
from .replay.controls import critic_view, playground, replay_controls, side_by_side

__all__ = ["critic_view", "playground", "replay_controls", "side_by_side", "train_live"]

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
