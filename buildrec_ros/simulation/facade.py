"""Painting facades: rows of identical windows above shops that are all different."""

from collections.abc import Sequence

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image

BAY_M = 2.6
FLOOR_M = 2.9
SHOP_FLOOR_M = 3.9
PARAPET_M = 1.0
SUBPIXEL_BITS = 4
# In BGR: ochre, terracotta, brick, cream, sage, slate, rose and sand.
PLASTERS = np.array(
    [
        [105, 180, 222],
        [105, 135, 205],
        [90, 100, 165],
        [190, 220, 232],
        [150, 182, 160],
        [195, 172, 148],
        [165, 168, 218],
        [140, 175, 198],
    ]
)


class Wall:
    """A wall to paint on in metres, with x to the right and z up from the ground."""

    def __init__(self, width_m: float, height_m: float, px_per_m: float, colour: Array) -> None:
        self.px_per_m, self.height_m = px_per_m, height_m
        self.pixels = np.empty((round(height_m * px_per_m), round(width_m * px_per_m), 3), np.uint8)
        self.box(-1, -1, width_m + 2, height_m + 2, colour)

    def polygon(self, points: Array, colour: Array) -> None:
        xy = (points * [1, -1] + [0, self.height_m]) * self.px_per_m * 2**SUBPIXEL_BITS
        cv2.fillPoly(
            self.pixels, [xy.astype(np.int32)], colour.tolist(), cv2.LINE_AA, SUBPIXEL_BITS
        )

    def box(self, x: float, z: float, width: float, height: float, colour: Array) -> None:
        corners = self._pixel(x, z + height), self._pixel(x + width, z)
        cv2.rectangle(self.pixels, *corners, colour.tolist(), cv2.FILLED)

    def text(self, words: str, x: float, z: float, width: float, colour: Array) -> None:
        font = cv2.FONT_HERSHEY_DUPLEX
        (unit_width, unit_height), _ = cv2.getTextSize(words, font, 1, 2)
        scale = self.px_per_m * min(width / unit_width, 0.45 / unit_height)
        weight, origin = max(1, round(2 * scale)), self._pixel(x, z)
        cv2.putText(self.pixels, words, origin, font, scale, colour.tolist(), weight, cv2.LINE_AA)

    def _pixel(self, x: float, z: float) -> tuple[int, int]:
        return round(x * self.px_per_m), round((self.height_m - z) * self.px_per_m)


def facade_size_m(bays: int, floors: int) -> tuple[float, float]:
    """Width and height."""
    return bays * BAY_M, SHOP_FLOOR_M + floors * FLOOR_M + PARAPET_M


def paint_facade(
    bays: int, floors: int, design: Sequence[int], shops: Sequence[int], px_per_m: float
) -> Image:
    """Facades with one `design` seed differ only on the ground floor, which `shops` seeds."""
    rng = np.random.default_rng(design)
    width, height = facade_size_m(bays, floors)
    wall = rng.choice(PLASTERS) * rng.uniform(0.93, 1.05, 3)
    trim = _colour(rng, saturation=(0, 25), value=(215, 255))
    canvas = Wall(width, height, px_per_m, wall)
    for floor in range(floors + 1):
        canvas.box(0, SHOP_FLOOR_M + floor * FLOOR_M - 0.1, width, 0.14, trim)
    canvas.box(0, height - 0.2, width, 0.2, wall * 0.45)
    _ornaments(canvas, rng, (0.2, height - 0.85, width - 0.4, 0.6), 10 * bays, 0.25)
    _upper_floors(canvas, rng, bays, floors, trim)
    shop_rng = np.random.default_rng(shops)
    for bay in range(bays):
        _shop(canvas, shop_rng, bay * BAY_M)
    return _weathered(canvas, rng)


def _upper_floors(
    canvas: Wall, rng: np.random.Generator, bays: int, floors: int, trim: Array
) -> None:
    """One window repeated in every bay, but for a few that give way to a mural."""
    width, height = rng.uniform([0.9, 1.3], [1.7, 1.9])
    columns, rows = rng.integers(1, 4, 2)
    glass = _colour(rng, saturation=(30, 110), value=(45, 100))
    shutter, shutter_m = _colour(rng), rng.choice([0.1, 0.35])
    pane_width, pane_height = width / columns, height / rows
    murals = rng.choice(bays * floors, bays * floors // 4, replace=False)
    for place, (floor, bay) in enumerate(np.ndindex(floors, bays)):
        left, bottom = bay * BAY_M, SHOP_FLOOR_M + floor * FLOOR_M
        if place in murals:
            area = (left + 0.3, bottom + 0.4, BAY_M - 0.6, FLOOR_M - 0.9)
            canvas.box(*area, _colour(rng))
            _ornaments(canvas, rng, area, 28, 0.45)
            continue
        x, z = left + (BAY_M - width) / 2, bottom + 0.6
        canvas.box(x - shutter_m, z, width + 2 * shutter_m, height, shutter)
        canvas.box(x - 0.06, z - 0.12, width + 0.12, height + 0.24, trim)
        for column, row in np.ndindex(columns, rows):
            corner = x + column * pane_width + 0.04, z + row * pane_height + 0.04
            canvas.box(*corner, pane_width - 0.08, pane_height - 0.08, glass)


def _shop(canvas: Wall, rng: np.random.Generator, left: float) -> None:
    """A sign over a window full of goods."""
    board = _colour(rng, value=(40, 130))
    canvas.box(left + 0.15, 2.9, BAY_M - 0.3, 0.7, board)
    syllables = zip(
        rng.choice(list("BDFGKLMNPRSTVZ"), 3), rng.choice(list("AEIOU"), 3), strict=True
    )
    name = "".join(map("".join, syllables))[: rng.integers(4, 7)]
    canvas.text(name, left + 0.3, 3.05, BAY_M - 0.6, _colour(rng, (0, 90), (230, 255)))
    margin, sill, top = rng.uniform([0.2, 0.1, 2.3], [0.5, 0.8, 2.7])
    area = (left + margin, sill, BAY_M - 2 * margin, top - sill)
    canvas.box(area[0] - 0.08, sill - 0.08, area[2] + 0.16, area[3] + 0.16, board)
    canvas.box(*area, _colour(rng, saturation=(10, 80)))
    _ornaments(canvas, rng, area, 30, 0.35)


def _ornaments(
    canvas: Wall, rng: np.random.Generator, area: Sequence[float], count: int, size_m: float
) -> None:
    """Random polygons inside an area (x, z, width, height), the large ones first."""
    low, high = np.array(area[:2]), np.add(area[:2], area[2:])
    angles = np.sort(rng.uniform(0, 2 * np.pi, (count, 6)))
    radii = size_m * np.linspace(1.3, 0.35, count)[:, None] * rng.uniform(0.6, 1, (count, 6))
    outlines = radii[..., None] * np.stack([np.cos(angles), np.sin(angles)], -1)
    outlines = (outlines + rng.uniform(low, high, (count, 1, 2))).clip(low, high)
    palette = np.array([_colour(rng, value=(low, low + 50)) for low in (20, 80, 150, 205)])
    for outline, colour in zip(outlines, rng.choice(palette, count), strict=True):
        canvas.polygon(outline, colour)


def _weathered(canvas: Wall, rng: np.random.Generator) -> Image:
    """Add stains of two sizes."""
    pixels = canvas.pixels
    height, width = pixels.shape[:2]
    for size_m, strength in ((1.5, 12), (0.14, 9)):
        cells = np.ceil(np.divide((height, width), size_m * canvas.px_per_m)).astype(int)
        stains = rng.integers(128 - strength, 128 + strength, cells, np.uint8)
        spread = cv2.cvtColor(cv2.resize(stains, (width, height)), cv2.COLOR_GRAY2BGR)
        pixels = cv2.addWeighted(pixels, 1, spread, 1, -128)  # type: ignore[assignment]
    return pixels


def _colour(
    rng: np.random.Generator,
    saturation: tuple[int, int] = (40, 160),
    value: tuple[int, int] = (70, 230),
) -> Array:
    hsv = np.array([[[rng.integers(180), rng.integers(*saturation), rng.integers(*value)]]])
    return np.asarray(cv2.cvtColor(hsv.astype(np.uint8), cv2.COLOR_HSV2BGR)[0, 0], float)
