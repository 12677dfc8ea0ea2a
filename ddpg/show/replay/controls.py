"""The notebook's cells for watching actors."""

import html
import io
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from IPython.display import Image, display

from ...checkpoints import load_actor
from ...envs import trust
from ...errors import UserError
from ...grading.foreign.layers import ACTIVATIONS, BOUNDS, NORM_SIDES
from ...own.loading import Named
from ...runs.run import SNAPSHOTS, Run
from ...settings.loading import load_settings
from ...settings.schema import Settings
from .episode import MAX_ARMS, Replay
from .figure import critic_figure
from .page import framed
from .playground import Playground
from .server import Server

Checkpoints = Mapping[str, str | PathLike[str]]
Subject = Checkpoints | Run | Settings  # or a run's snapshots, or the checkpoint of some settings
SIDE_BY_SIDE_STEPS = 60
READINGS = {"activation": ACTIVATIONS, "norm_side": NORM_SIDES, "bound": BOUNDS}
_playgrounds: list[Server] = []  # the one that is running, if any


class Live(widgets.VBox):
    """Widgets that leave a line of advice wherever there is no kernel to show them."""

    def __repr__(self) -> str:
        return "Run this cell to see its controls."


def side_by_side(
    checkpoints: Subject, settings: Settings | None = None, arms: int = 3, *, learner: Named = None
) -> None:
    """A player of the first `arms`, then an animation for viewers that run no scripts."""
    checkpoints, settings = _named(checkpoints, settings)
    with _errors_printed():
        if arms < 1:
            raise UserError(f"arms must be 1 or more, not {arms}")
        replay = Replay(checkpoints, settings, learner=learner, **_arms(settings, arms))
        _show_player(replay, replay.page(arms), "Side by side")
        display(Image(replay.animation("png", SIDE_BY_SIDE_STEPS)))


def critic_view(
    checkpoints: Subject, settings: Settings | None = None, *, learner: Named = None
) -> None:
    """A player with each actor's critic beside it, then one moment of it as a figure.

    Of a run's snapshots it takes two: the first that had learned something, and the last.
    """
    checkpoints, settings = _named(checkpoints, settings)
    names = list(checkpoints)
    if len(names) > 2 and set(names) <= set(SNAPSHOTS):
        early = next((name for name in names if name.startswith("passed")), names[0])
        checkpoints = {name: checkpoints[name] for name in (early, names[-1])}
    with _errors_printed():
        replay = Replay(checkpoints, settings, learner=learner, **_arms(settings))
        _show_player(replay, replay.page(arms=1, critic=True), "The critic's view")
        display(Image(critic_figure(replay)))


def playground(
    checkpoints: Subject, settings: Settings | None = None, *, learner: Named = None
) -> None:
    """Start the live playground, in place of any that this kernel has running, and return."""
    while _playgrounds:
        _playgrounds.pop().stop()
    with _errors_printed():
        server = Server(
            Playground(*_named(checkpoints, settings, last_first=True), learner=learner)
        )
        _playgrounds.append(server)
        display(Live([widgets.HTML(framed(server.page, "Playground"))]))


def replay_controls(
    checkpoints: Subject,
    settings: Settings | None = None,
    *,
    more: Checkpoints | None = None,
    learner: Named = None,
) -> widgets.VBox:
    """A player, with controls for the checkpoint and the goal. `more` go at the menu's end."""
    checkpoints, settings = _named(checkpoints, settings, last_first=True)
    return Chooser({**checkpoints, **(more or {})}, settings, learner)


def _named(
    subject: Subject, settings: Settings | None, last_first: bool = False
) -> tuple[Checkpoints, Settings]:
    if isinstance(subject, Run):
        trust.check(subject.settings.env_params, subject.folder)
        snapshots = list(subject.snapshots.items())
        return dict(snapshots[::-1] if last_first else snapshots), settings or subject.settings
    if isinstance(subject, Settings):
        path = subject.general_params.checkpoint
        return {path.name: path}, settings or subject
    return subject, settings or load_settings()


class Chooser(Live):
    """The menu and the file take turns: whichever was set last plays, and the other is blank."""

    def __init__(self, checkpoints: Checkpoints, settings: Settings, learner: Named) -> None:
        self.checkpoints, self.settings, self.learner = checkpoints, settings, learner
        self.moved: dict[str, float] = {}  # until its slider moves, a key is the actor's own
        self.view_key, self.busy = secrets.token_hex(8), False
        lazy: dict[str, Any] = {"continuous_update": False}
        self.choice = widgets.Dropdown(options=list(checkpoints), description="checkpoint")
        self.file = widgets.Text(
            description="or a file", placeholder="anyone's actor.pth, then Enter", **lazy
        )
        self.sliders: dict[str, Any] = {
            "goal_size": widgets.FloatSlider(5, min=1, max=10, step=0.5, **lazy),
            "goal_speed": widgets.FloatSlider(1, min=0, max=5, step=0.25, **lazy),
        }
        self.readings: dict[str, Any] = {
            key: widgets.Dropdown(options={"automatic": None} | {name: name for name in names})
            for key, names in READINGS.items()
        }
        self.reading_row = _row(*self.readings.values())
        self.status, self.player = widgets.HTML(), widgets.HTML()
        rows = [_row(self.choice, self.file), self.reading_row, _row(*self.sliders.values())]
        super().__init__([*rows, self.status, self.player])
        dials: dict[str, Any] = self.readings | self.sliders
        for key, dial in dials.items():
            dial.description = key.replace("_", " ")
        for control in (self.choice, self.file, *dials.values()):
            control.observe(lambda change: self.refresh(change.owner), "value")
        self.file.on_msg(self._entered)
        self.refresh()

    def refresh(self, changed: object = None) -> None:
        if self.busy:  # this method set the control itself
            return
        self.busy, self.status.value = True, '<span role="status">Playing the episode…</span>'
        notes = io.StringIO()  # JupyterLab would hide what a control prints in its log
        try:
            self._follow(changed)
            with redirect_stdout(notes), redirect_stderr(notes):
                self.player.value = framed(self._replay().page(view_key=self.view_key), "Replay")
        except (UserError, OSError) as error:
            self.player.value = f'<p role="alert">{html.escape(str(error))}</p>'
        finally:
            self.busy, self.status.value = False, html.escape(notes.getvalue()) or "&nbsp;"

    def _entered(self, file: widgets.Text, message: dict[str, Any], buffers: Any) -> None:
        """Enter on an unchanged path reads the file again."""
        if message.get("event") == "submit" and file.value:
            self.refresh()

    def _follow(self, changed: Any) -> None:
        if changed is self.choice:
            self.file.value = ""
        elif changed is self.file:
            self.choice.index = None if self.file.value.strip() or not self.checkpoints else 0
        if changed in (self.choice, self.file):
            for reading in self.readings.values():
                reading.index = 0
        self.reading_row.layout.display = None if self.file.value else "none"
        self.moved |= {key: each.value for key, each in self.sliders.items() if each is changed}

    def _replay(self) -> Replay:
        typed = self.file.value.strip().strip("\"'")
        if not typed and self.choice.value is None:
            raise UserError("Choose a checkpoint, or type the path of a file.")
        name = typed or self.choice.value
        reading = {key: menu.value for key, menu in self.readings.items()}
        actor = load_actor(Path(typed or self.checkpoints[name]), learner=self.learner, **reading)
        changes = _arms(self.settings) | self.moved
        replay = Replay({name: actor}, self.settings, learner=self.learner, **changes)
        for key, slider in self.sliders.items():
            value = getattr(replay.settings.env_params, key)
            slider.min, slider.max = min(slider.min, value), max(slider.max, value)
            slider.value = value
        return replay


def _arms(settings: Settings, least: int = 1) -> dict[str, Any]:
    """The change, if one is needed, that gives a replay as many arms as it can show."""
    params = settings.env_params
    arms = max(least, min(params.arms, MAX_ARMS))
    return {} if params.unity or arms == params.arms else {"arms": arms}


def _row(*controls: widgets.Widget) -> widgets.HBox:
    return widgets.HBox(controls, layout={"flex_flow": "row wrap"})


def _show_player(replay: Replay, page: str, title: str) -> None:
    display({"text/html": framed(page, title), "text/plain": repr(replay)}, raw=True)


@contextmanager
def _errors_printed() -> Iterator[None]:
    """A task that cannot be drawn should not stop the cells after this one."""
    try:
        yield
    except UserError as error:
        print(error)
