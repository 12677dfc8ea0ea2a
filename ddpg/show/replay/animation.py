"""Recordings as a GIF or an animated PNG, drawn with no browser and no GPU."""

import io
import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from unity_reacher.drawing.scene import FIELD, LOOK, SHAPE, stage_for
from unity_reacher.simulator.env import STEPS_PER_SECOND

from .recording import Recording

FIELD_SIZE, ARM_SIZE, TILE_SIZE = (720, 380), (400, 400), (232, 246)
SMOOTH_STEPS = 200  # up to this length, a frame is put between each two steps
GAP, MARGIN, HEADER, FOOTER = 4, 9, 28, 24  # pixels
SMALL = 12  # the size of small letters
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")


def arms_drawn(actors: int, arms: int) -> int:
    """One actor has room for a field of arms. Several have a tile each, for their first."""
    return min(arms, FIELD) if actors == 1 else 1


def animate(
    named: Sequence[tuple[str, Recording]],
    goal_size: float,
    environment: str,
    steps: int,
    kind: str,
) -> bytes:
    """The first steps, in real time."""
    arms = arms_drawn(len(named), named[0][1].rewards.shape[1])
    size = TILE_SIZE if len(named) > 1 else FIELD_SIZE if arms > 1 else ARM_SIZE
    columns = math.ceil(len(named) / math.ceil(len(named) / 4))
    rows = math.ceil(len(named) / columns)
    across, down = size[0] + GAP, size[1] + HEADER + GAP
    last = min(len(recording.rewards) for _, recording in named) - 1

    width, height = columns * across - GAP, rows * down - GAP + FOOTER
    room = width - 3 * MARGIN - _font(SMALL).getlength(f"step {last} of {last}")

    def sheet(time: float) -> Image.Image:
        picture = Image.new("RGB", (width, height), LOOK["sky"])
        for index, (name, recording) in enumerate(named):
            tile = _tile(name, recording, time, arms, size, goal_size)
            picture.paste(tile, (across * (index % columns), down * (index // columns)))
        words = _shortened(environment, SMALL, room), f"step {int(time)} of {last}"
        _write(picture, *words, height - FOOTER + 4, SMALL, "faint")
        return picture

    stride = 0.5 if steps <= SMOOTH_STEPS else 1.0
    colours = 127 if len(named) == 1 else 79
    return _encoded(sheet, np.arange(0, steps, stride), stride / STEPS_PER_SECOND, colours, kind)


def _tile(
    name: str, recording: Recording, time: float, arms: int, size: tuple[int, int], goal_size: float
) -> Image.Image:
    points, rewards = recording
    step, part = int(time), time % 1
    now = (1 - part) * points[step, :arms] + part * points[step + 1, :arms]
    before = points[max(step + 1 - SHAPE.trail_steps, 0) : math.ceil(time), :arms]
    lit = rewards[math.ceil(time), :arms] > 0
    scene = stage_for(size, arms).draw(np.concatenate([before, [now]]), lit, goal_size)
    tile = Image.new("RGB", (size[0], size[1] + HEADER), LOOK["sky"])
    tile.paste(scene, (0, HEADER))

    large, top = 14 if size == TILE_SIZE else 18, MARGIN - 3
    name = _shortened(name, large, size[0] - 2 * MARGIN - 4 * large)
    _write(tile, name, f"{rewards[: step + 1, :arms].sum(0).mean():.2f}", top, large, "text")
    whose = "arm 1" if arms == 1 else f"{arms} arms, so far"
    _write(tile, recording.summary, whose, top + large + 5, SMALL, "faint")
    return tile


def _write(picture: Image.Image, left: str, right: str, top: int, size: int, colour: str) -> None:
    """A line with some text at each end."""
    first, second = _letters(left, size), _letters(right, size)
    picture.paste(LOOK[colour], (MARGIN, top), first)
    picture.paste(LOOK[colour], (picture.width - MARGIN - second.width, top), second)


@lru_cache(256)
def _letters(text: str, size: int) -> Image.Image:
    mask = Image.new("L", (math.ceil(_font(size).getlength(text)), round(1.3 * size)))
    ImageDraw.Draw(mask).text((0, 0), text, 255, _font(size))
    return mask


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONT, size)


@lru_cache(256)
def _shortened(text: str, size: int, width: float) -> str:
    """One line that fits, with its middle left out if need be."""
    whole = text = " ".join(text.split())
    for half in range(min(len(whole) // 2, 100), 0, -1):
        if _font(size).getlength(text) <= width:
            break
        text = f"{whole[:half]}…{whole[-half:]}"
    return text


def _encoded(
    draw: Callable[[float], Image.Image], times: np.ndarray, seconds: float, colours: int, kind: str
) -> bytes:
    """All frames share a palette, whose one spare entry means "as in the frame before"."""
    sample = np.concatenate([np.asarray(draw(time)) for time in times[:: len(times) // 4 + 1]])
    palette = _palette(sample.reshape(-1, 3), colours)
    shown = [*(palette.getpalette() or [])[: 3 * colours], 255, 0, 255]
    frames, before = [], None
    for time in times:
        entries = np.asarray(draw(time).quantize(palette=palette, dither=Image.Dither.NONE))
        changes = entries if before is None else np.where(entries == before, colours, entries)
        frames.append(Image.fromarray(changes))
        frames[-1].putpalette(shown)
        before = entries
    over = {"blend": 1} if kind == "png" else {"disposal": 1, "optimize": False}
    data = io.BytesIO()
    frames[0].save(
        data,
        kind,
        save_all=True,
        append_images=frames[1:],
        duration=round(1000 * seconds),
        loop=0,
        transparency=colours,
        **over,
    )
    return data.getvalue()


def _palette(pixels: np.ndarray, colours: int) -> Image.Image:
    """Rare colours count for more than their share, or the floor would take every entry."""
    codes, counts = np.unique(pixels.astype(np.int32) @ (65536, 256, 1), return_counts=True)
    weighted = np.repeat(codes, np.sqrt(counts).astype(int))
    row = (weighted[None, :, None] >> (16, 8, 0)).astype(np.uint8)
    return Image.fromarray(row).quantize(colours)
