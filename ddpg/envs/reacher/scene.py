"""Drawing one arm, for `render` and for GIFs. `show/player.js` draws the same scene live."""

import math

import numpy as np
from PIL import Image, ImageDraw

from . import physics

LOOK = {
    "sky": "#101826",
    "grid": "#2c3b52",
    "link": "#d5dce8",
    "hand": "#4da3ff",
    "goal": "#8fa3bf",
    "lit": "#3ee07f",
    "text": "#f2f5fa",
}
YAW, PITCH = 0.6, 0.45  # the camera, in radians
DISTANCE, HALF_VIEW = 45.0, 12.5
AIM = -3.0  # the height at which it looks
OVERSAMPLE = 2


def landmarks(observations: np.ndarray) -> np.ndarray:
    """The elbow, hand and goal of each observation, as an array of (..., 3 points, xyz)."""

    def tip(link: int) -> np.ndarray:
        x, y, z, w = np.moveaxis(observations[..., link + 3 : link + 7], -1, 0)
        axis = np.stack([2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)], -1)
        return observations[..., link : link + 3] + physics.HALF_LINK * axis

    goal = observations[..., physics.GOAL : physics.GOAL + 3]
    return np.stack([tip(physics.A), tip(physics.B), goal], -2)


def draw_arm(observation: np.ndarray, goal_size: float, size: int = 400) -> Image.Image:
    points = landmarks(observation)
    lit = bool(np.linalg.norm(points[1] - points[2]) < 1 + goal_size / 2)
    return draw(points, goal_size, lit, size)


def draw(
    points: np.ndarray, goal_size: float, lit: bool, size: int, title: str = "", caption: str = ""
) -> Image.Image:
    side = size * OVERSAMPLE
    image = Image.new("RGB", (side, side), LOOK["sky"])
    pen = ImageDraw.Draw(image, "RGBA")

    def project(x: float, y: float, z: float) -> tuple[float, float, float]:
        """Across, down, and pixels per unit at that depth."""
        across, away = x * math.cos(YAW) - z * math.sin(YAW), x * math.sin(YAW) + z * math.cos(YAW)
        up = (y - AIM) * math.cos(PITCH) + away * math.sin(PITCH)
        depth = DISTANCE + away * math.cos(PITCH) - (y - AIM) * math.sin(PITCH)
        scale = side / 2 / HALF_VIEW * DISTANCE / depth
        return side / 2 + across * scale, side / 2 - up * scale, scale

    def ball(
        at: tuple[float, float, float], radius: float, fill: str, edge: str | None = None
    ) -> None:
        pen.circle(at[:2], radius * at[2], fill, edge, OVERSAMPLE)

    orbit, height = physics.GOAL_ORBIT, float(points[2, 1])
    turns = np.linspace(0, 2 * math.pi, 49)
    ring = [project(orbit * math.sin(turn), height, orbit * math.cos(turn))[:2] for turn in turns]
    pen.line(ring, LOOK["grid"], OVERSAMPLE)
    shoulder, elbow, hand, goal = (project(*point) for point in [(0, 0, 0), *points.tolist()])
    for start, end in ((shoulder, elbow), (elbow, hand)):
        pen.line([start[:2], end[:2]], LOOK["link"], round(0.4 * (start[2] + end[2])))
    ball(shoulder, 0.8, LOOK["grid"], LOOK["link"])
    ball(elbow, 0.55, LOOK["link"], LOOK["grid"])
    ball(hand, 1.0, LOOK["hand"])
    colour = LOOK["lit" if lit else "goal"]
    ball(goal, goal_size / 2, colour + ("70" if lit else "30"), colour)
    letters = max(12, size // 26) * OVERSAMPLE
    pen.text((side / 2, letters / 2), title, LOOK["text"], anchor="ma", font_size=letters)
    pen.text((side / 2, side - letters / 2), caption, LOOK["text"], anchor="md", font_size=letters)
    return image.reduce(OVERSAMPLE)
