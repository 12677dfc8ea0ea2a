"""Lit balls and capsules drawn pixel by pixel, so that pictures need no browser and no GPU.

The light is far away, so a surface's colour depends only on where it faces on the screen. Each
material is therefore one small table: a picture of a ball, read at the surface's normal.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from PIL import ImageColor

from ..compiling import compiled

TABLE = 64  # a material has this many entries from a ball's middle to its edge


def rgb(colour: str) -> np.ndarray:
    return np.array(ImageColor.getrgb(colour), np.float32) / 255


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def mix(below: np.ndarray, above: np.ndarray, share: np.ndarray) -> np.ndarray:
    return below + (above - below) * share[..., None]


class Camera:
    """Looks at `target` from `distance` away, and sees `half_view` above and below it."""

    def __init__(
        self,
        size: tuple[int, int],
        target: tuple[float, float, float],
        yaw: float,
        pitch: float,
        distance: float,
        half_view: float,
    ) -> None:
        self.size = size
        level = math.cos(pitch)
        back = np.array([level * math.sin(yaw), math.sin(pitch), level * math.cos(yaw)])
        right = np.array([math.cos(yaw), 0, -math.sin(yaw)])
        self.axes = np.array([right, np.cross(right, back), back])  # right, down, towards the eye
        self.eye = target + distance * back
        self.focal = size[1] / 2 * distance / half_view

    def project(self, points: np.ndarray) -> np.ndarray:
        """Each point's column, row and depth."""
        seen = (points - self.eye) @ self.axes.T
        depth = -seen[..., 2:]
        return np.concatenate(
            [seen[..., :2] * self.focal / depth + np.divide(self.size, 2), depth], -1
        )

    def on_level(self, height: float) -> tuple[np.ndarray, np.ndarray]:
        """The point at this height that each pixel sees, and its depth: vast for the sky."""
        columns, rows = np.meshgrid(*((np.arange(n) - n / 2) / self.focal for n in self.size))
        rays = np.dstack([columns, rows, -np.ones_like(rows)]) @ self.axes
        depth = (self.eye[1] - height) / np.maximum(-rays[..., 1], 1e-4)
        return (self.eye + rays * depth[..., None]).astype(np.float32), depth.astype(np.float32)


class Light(NamedTuple):
    sun: np.ndarray  # towards it, along the camera's axes
    up: np.ndarray

    def solid(self, colour: str, gloss: float = 0.5, glow: float = 0.0) -> np.ndarray:
        """A table of colours, with an opacity of 1."""
        normals = _normals()
        ambient = mix(rgb("#3a4a70") * 0.45, rgb("#b4c8f0") * 0.42, normals @ self.up / 2 + 0.5)
        lit = ambient + 0.8 * np.maximum(normals @ self.sun, 0)[..., None] * rgb("#fff6e8") + glow
        rim = (1 - normals[..., 2:]) ** 3 * rgb("#5078c8") * 0.12
        linear = rgb(colour) ** 2.2 * lit + rim + gloss * self._highlight(normals)[..., None]
        return np.dstack([linear.clip(0, 1) ** (1 / 2.2), np.ones_like(rim[..., 0])]).astype("f")

    def bubble(self, colour: str, middle: float, edge: float) -> np.ndarray:
        """A table that is clearest where it faces the eye."""
        normals = _normals()
        rim, shine = (1 - normals[..., 2]) ** 2, self._highlight(normals) ** 2
        shaded = rgb(colour) * (0.85 + 0.15 * normals @ self.sun)[..., None]
        opacity = np.maximum(middle + (edge - middle) * rim, 0.8 * shine)
        return np.dstack([mix(shaded, rgb("white"), np.maximum(shine, rim / 4)), opacity]).astype(
            "f"
        )

    def _highlight(self, normals: np.ndarray) -> np.ndarray:
        return np.maximum(normals @ unit(np.add(self.sun, (0, 0, 1))), 0) ** 60


def _normals() -> np.ndarray:
    x, y = np.meshgrid(*[np.linspace(-1, 1, 2 * TABLE + 1)] * 2)
    beyond = np.maximum(np.hypot(x, y), 1)
    return np.dstack([x / beyond, y / beyond, np.sqrt((1 - x * x - y * y).clip(0))])


@njit
def _span(a: float, b: float, margin: float, size: int) -> range:
    return range(max(int(min(a, b) - margin), 0), min(int(max(a, b) + margin) + 2, size))


@njit
def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@njit
def _nearest(x: float, y: float, dx: float, dy: float) -> tuple[float, float]:
    """How far along the segment from the origin to (dx, dy) a point lies, and how far from it."""
    along = _share((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9))
    return along, math.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2)


@compiled()
def draw_capsule(
    picture: np.ndarray,
    depths: np.ndarray,
    focal: float,
    ends: np.ndarray,
    radius: float,
    material: np.ndarray,
    opacity: float,
) -> None:
    """Draw all that is within `radius` of the line between two projected ends, or of one point.

    Draw from far to near, so that soft edges blend with what is behind them.
    """
    x0, y0, z0 = ends[0, 0], ends[0, 1], ends[0, 2]
    dx, dy, dz = ends[-1, 0] - x0, ends[-1, 1] - y0, ends[-1, 2] - z0
    if min(z0, z0 + dz) < radius + 1:  # around the eye, or behind it
        return
    r0, r1 = focal * radius / z0, focal * radius / (z0 + dz)
    flat, deep = dx * dx + dy * dy + 1e-9, dz * r0 / radius
    lean = deep / math.sqrt(flat * (flat + deep * deep))
    for row in _span(y0, y0 + dy, max(r0, r1) + 1, picture.shape[0]):
        for column in _span(x0, x0 + dx, max(r0, r1) + 1, picture.shape[1]):
            x, y = column - x0, row - y0
            along, away = _nearest(x, y, dx, dy)
            reach = r0 + (r1 - r0) * along
            if away >= reach + 0.5:
                continue
            # A ray first meets a leaning capsule at a ball that lies towards its nearer end.
            rise = math.sqrt(max(reach * reach - (x * dy - y * dx) ** 2 / flat, 0.0))
            along = _share((x * dx + y * dy) / flat - rise * lean)
            nx, ny = (x - along * dx) / reach, (y - along * dy) / reach
            depth = z0 + dz * along - radius * math.sqrt(max(1 - nx * nx - ny * ny, 0.0))
            if depth >= depths[row, column]:
                continue
            i, j = round(_share(ny / 2 + 0.5) * 2 * TABLE), round(_share(nx / 2 + 0.5) * 2 * TABLE)
            cover = _share(reach + 0.5 - away) * material[i, j, 3]
            if cover > 0.99:
                depths[row, column] = depth
            for k in range(3):
                below = picture[row, column, k]
                picture[row, column, k] = (
                    below + (255 * material[i, j, k] - below) * cover * opacity
                )


@compiled()
def add_shadow(
    shade: np.ndarray,
    floor: np.ndarray,
    focal: float,
    ends: np.ndarray,
    spots: np.ndarray,
    radius: float,
    blur: float,
) -> None:
    """Raise `shade` towards 1 near the line between `spots` on the floor, projected as `ends`."""
    x0, z0 = spots[0, 0], spots[0, 2]
    margin = 1.3 * (radius + blur) * focal / max(min(ends[0, 2], ends[-1, 2]), 1.0)
    for row in _span(ends[0, 1], ends[-1, 1], margin, shade.shape[0]):
        for column in _span(ends[0, 0], ends[-1, 0], margin, shade.shape[1]):
            x, z = floor[row, column, 0] - x0, floor[row, column, 2] - z0
            away = _nearest(x, z, spots[-1, 0] - x0, spots[-1, 2] - z0)[1]
            shade[row, column] = max(shade[row, column], _share(0.5 + (radius - away) / blur))
