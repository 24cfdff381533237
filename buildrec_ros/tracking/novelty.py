"""How much of a frame is news. Each view counts once, however many frames repeat it."""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import to_grey
from buildrec_ros.tracking.estimation.odometry import Movement

# A whole new view takes this far, this turn, or this long with a changing picture.
VIEW_M, VIEW_RAD, VIEW_S = 8.0, math.radians(45), 1.0
REMEMBERED = 4
TILES, TILE_PX = 4, 16
SAME_TILE_CORRELATION = 0.7
SAME_VIEW_TILES = 3
FLAT_TILE, BLANK_TILE = 2.0, 6.0  # lengths of a tile's detail, in grey levels


@dataclass(frozen=True)
class Thumbnail:
    """A thumbnail's detail, in tiles."""

    tiles: Array

    @classmethod
    def of(cls, image: Image) -> "Thumbnail":
        side = TILES * TILE_PX
        sampled = to_grey(cv2.resize(image, (4 * side, 4 * side)))
        small = cv2.resize(sampled, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 2)
        return cls(detail.reshape(TILES, TILE_PX, TILES, -1).swapaxes(1, 2).reshape(TILES**2, -1))

    @cached_property
    def pattern(self) -> Array:
        """The tiles at equal contrast, without the lowest row, which may show the robot itself."""
        tiles = self.tiles[:-TILES]
        return np.asarray(tiles / np.hypot(np.linalg.norm(tiles, axis=1, keepdims=True), FLAT_TILE))

    def correlation(self, other: "Thumbnail") -> float:
        lengths = np.linalg.norm(self.pattern) * np.linalg.norm(other.pattern)
        return float(np.vdot(self.pattern, other.pattern) / (lengths + 1e-9))

    @property
    def is_blank(self) -> bool:
        """Whether there is nothing to see, as behind a lens cap."""
        return bool(np.linalg.norm(self.tiles, axis=1).max() < BLANK_TILE)


class Novelty:
    def __init__(self) -> None:
        self._recent: deque[Array] = deque(maxlen=REMEMBERED)
        self._share = self._seconds = 0.0

    def move(self, motion: Movement) -> None:
        self._share += motion.metres / VIEW_M + motion.radians / VIEW_RAD
        self._seconds += abs(motion.seconds)

    def see(self, thumbnail: Thumbnail | None) -> float:
        """The share of a new view since the last call: without a thumbnail, by odometry alone."""
        share = self._share
        if thumbnail and not any(_same_view(old, thumbnail.pattern) for old in self._recent):
            self._recent.append(thumbnail.pattern)
            share, self._seconds = max(share, self._seconds / VIEW_S), 0.0
        self._share = 0.0
        return min(share, 1.0)


def _same_view(first: Array, second: Array) -> bool:
    """A few unchanged tiles suffice, since traffic may cross a parked robot's view."""
    return bool(np.sum((first * second).sum(1) > SAME_TILE_CORRELATION) >= SAME_VIEW_TILES)
