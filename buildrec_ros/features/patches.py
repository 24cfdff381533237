"""Describing blobs: pooled gradients on a grid around each, then a small fitted network.

The gradients are pooled once for the whole image, as in DAISY (Tola et al., 2010), so that a blob
costs only its samples.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.vectors import shipped_weights, unit

CELLS, CELL_PX = 5, 1.65
POOLING_PX = 0.55
DIRECTIONS = 8
LOBE_FLOOR = 0.3  # the cosine up to which a gradient adds nothing to a direction
LEVELS_ABOVE = 2  # gradients come from a smaller level than the blob's, to take in its surroundings
GAP_PX = 6  # as far as a turned grid reaches


@dataclass(frozen=True)
class Gradients:
    """The levels' pooled gradients at half their size, stacked on two sheets of four directions.

    Level i has `sizes[i]` there, and the corner of its first pixel lies at `corners[i]`.
    """

    sheets: Array
    corners: Array
    sizes: Array
    roll: float

    @classmethod
    def of(cls, levels: list[Array], roll: float) -> "Gradients":
        angles = roll + np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
        lobes = np.c_[np.cos(angles), np.sin(angles), np.tile([-LOBE_FLOOR, 0], (DIRECTIONS, 1))]
        sizes = np.array([level.shape[::-1] for level in levels[LEVELS_ABOVE:]])
        halves = (sizes + 1) // 2
        tops = np.cumsum([0, *halves[:, 1] + GAP_PX])
        sheets = np.zeros((2, tops[-1], halves[0, 0], 4), np.float32)
        for level, top, (width, height) in zip(levels[LEVELS_ABOVE:], tops, halves, strict=False):
            gradient = _gradient(level)
            for sheet, four in zip(sheets, lobes.reshape(2, 4, 4), strict=True):
                sheet[top : top + height, :width] = _pooled(gradient, four)
        corners = np.c_[np.zeros(len(sizes)), tops[:-1]] - 0.25
        return cls(sheets, corners.astype(np.float32), sizes / np.float32(2), roll)

    def histograms(self, shares: Array, level_of: Array) -> Array:
        """A unit vector for each blob's upright grid: by sheet, row, column and direction."""
        if not len(shares):
            return np.zeros((0, DIRECTIONS * CELLS**2), np.float32)
        level = np.minimum(level_of, len(self.sizes) - 1)
        xy = (shares * self.sizes[level] + self.corners[level]).astype(np.float32)
        steps = CELL_PX * (np.arange(CELLS) - (CELLS - 1) / 2)
        grid = ((steps + 1j * steps[:, None]).ravel() * np.exp(1j * self.roll)).astype(np.complex64)
        x, y = xy[:, :1] + grid.real, xy[:, 1:] + grid.imag
        cells = np.hstack([cv2.remap(sheet, x, y, cv2.INTER_LINEAR) for sheet in self.sheets])
        return unit(np.sqrt(cells.reshape(len(xy), -1) + 1e-6))


def describe(histograms: Array) -> Array:
    """Unit vectors of 64 that change little with the view. See benchmarks/fit/descriptor."""
    weights = shipped_weights("descriptor")
    hidden = histograms @ weights["to_hidden"]
    np.maximum(hidden, weights["floor"], out=hidden)
    return unit(hidden @ weights["from_hidden"] + histograms @ weights["direct"] + weights["bias"])


def _gradient(level: Array) -> Array:
    """Channels of dx, dy, their length and a filler. Faint edges count beside strong ones."""
    dx, dy = cv2.Sobel(level, -1, 1, 0, ksize=1), cv2.Sobel(level, -1, 0, 1, ksize=1)
    root = np.sqrt(cv2.magnitude(dx, dy) + 1e-3)
    return cv2.merge([dx / root, dy / root, root, root])


def _pooled(gradient: Array, lobes: Array) -> Array:
    """How far the gradient reaches into each of four directions' lobes, around each spot."""
    reach = cv2.transform(gradient, lobes)
    cv2.threshold(reach, 0, 0, cv2.THRESH_TOZERO, reach)
    return cv2.GaussianBlur(cv2.pyrDown(reach), (3, 3), POOLING_PX)
