"""The notebook's interactive parts: live training, comparing runs, and replays."""

import os
import time
from contextlib import closing
from pathlib import Path

import ipywidgets as widgets
from IPython.display import Markdown, display

from ..errors import UserError
from ..own.loading import Named, as_named
from ..runs.run import Run
from ..support.tables import escaped
from ..training import train
from .compare import Comparison, find_runs
from .plots import score_curve
from .replay.controls import critic_view, playground, replay_controls, side_by_side

__all__ = [
    "compare_runs",
    "critic_view",
    "playground",
    "replay_controls",
    "side_by_side",
    "train_live",
]

REDRAW_EVERY = 2.0  # seconds


def train_live(run: Run, episodes: int | None = None, learner: Named = None) -> Run:
    """Train with a progress bar and a live chart. Interrupting keeps what was learned."""
    bar, label = widgets.IntProgress(), widgets.Label("starting")
    box, drawn = widgets.HBox([bar, label]), 0.0
    display(box)
    chart = display(Markdown(""), display_id=True)
    try:
        with closing(train(run, episodes, learner)) as training:
            for episode in training:
                done, total, unit = run.progress
                bar.max, bar.value = total, done
                label.value = f"{unit} {done:,} of {total:,}: score {episode.score:.2f}"
                if chart and time.monotonic() > drawn + REDRAW_EVERY:
                    chart.update(score_curve(run))
                    drawn = time.monotonic()
        bar.bar_style = "success"
    except KeyboardInterrupt:
        bar.bar_style = "warning"
        again = "" if run.is_new else f" To go on: {run.how_to_resume(as_named(learner))}"
        print(f"Interrupted.{again}")
    except Exception:
        bar.bar_style = "danger"
        raise
    finally:
        box.layout.display = None if drawn else "none"
    if run.history:
        if chart:
            chart.update(score_curve(run))
        episodes, seconds = len(run.history), run.history[-1].seconds
        print(f"{episodes} episode{'s' * (episodes > 1)} in {seconds:.0f} s, saved in {run.folder}")
    return run


def compare_runs(*chosen: Run | str | Path | None, folder: str | Path = "runs") -> None:
    """A list of the runs in a folder, and below it those that are picked, side by side.

    At first these are `chosen`, and as many of the newest as make two.
    """
    picked = [Path(run).absolute() for run in chosen if run]
    found = list(dict.fromkeys([*(run.absolute() for run in find_runs(folder)), *picked]))
    if not found:
        print(f"There is no run in {folder} yet.")
        return
    menu = widgets.SelectMultiple(
        options=[(os.path.relpath(run), run) for run in found],
        value=list(dict.fromkeys(picked + found))[: max(2, len(picked))],
        rows=min(len(found), 8),
        layout={"width": "min(40em, 100%)"},
    )
    status = widgets.Label()
    display(widgets.VBox([status, menu]))
    # Outside the widget, so that a saved notebook keeps them.
    plot, tables = (display(Markdown(""), display_id=True) for _ in range(2))

    def refresh(change: object = None) -> None:
        status.value = "Testing their actors…"
        shown: tuple[object, object]
        try:
            comparison = Comparison(menu.value)
            shown = comparison.plot(), Markdown(comparison.markdown())
        except UserError as error:
            shown = Markdown(""), Markdown(escaped(error))
        for handle, content in zip((plot, tables), shown, strict=True):
            if handle:
                handle.update(content)
        status.value = "Pick runs. Hold Ctrl (⌘ on a Mac) or Shift for several."

    menu.observe(refresh, "value")
    refresh()
