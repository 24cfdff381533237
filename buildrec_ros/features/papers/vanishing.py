"""Dominant vanishing directions by expectation maximisation (Zhang and Košecká, §2.1)."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.papers.circular import circular_histogram
from buildrec_ros.features.papers.lines import lengths, midpoints, orientations, spans

OUTLIER = -1
ORIENTATION_BINS = 36
MAX_PEAKS = 5
MAX_DIRECTIONS = 3
SIGMAS_RAD = np.radians([9, 6, 4, 3, 2, 1.5, 1.5])  # a line's angular noise, by iteration
OUTLIER_SIGMAS = 2.5
MERGE_COSINE = np.cos(np.radians(12))
MIN_LINES = 5
MIN_LENGTH_SHARE = 0.04
MAX_ROLL_RAD = np.radians(45)


@dataclass(frozen=True)
class Vanishing:
    """Up to three vanishing points of an image of `size`, the best supported first.

    `points` are homogeneous pixels (k x 3), so they may lie at infinity; there are none where
    lines give too little support. `groups` has each segment's row in `points`, or OUTLIER.
    """

    points: Array
    groups: Array
    size: tuple[int, int]

    @property
    def vertical(self) -> int | None:
        """The row of the point that lies above or below the image, if there is one.

        Of several it is the least tilted: struts or a gable can outweigh the true verticals.
        """
        tilts = np.abs(self._tilts_rad())
        return int(tilts.argmin()) if tilts.min(initial=np.pi) < MAX_ROLL_RAD else None

    def _tilts_rad(self) -> Array:
        centre = (np.array(self.size) - 1) / 2
        dx, dy = (self.points[:, :2] - self.points[:, 2:] * centre).T
        tilts = np.arctan2(dy, dx) % np.pi - np.pi / 2
        # A point inside the frame is a street's far end, on whichever side of the centre it is.
        is_inside = np.hypot(dx, dy) < np.abs(self.points[:, 2]) * max(self.size) / 2
        return np.where(is_inside, np.pi / 2, tilts)


def find_vanishing_points(segments: Array, size: tuple[int, int]) -> Vanishing:
    """Group an image's segments by the point that they aim at. `size` is width and height."""
    centre, scale = (np.array(size) - 1) / 2, max(size)
    unit = (segments - np.tile(centre, 2)) / scale
    length, middle = lengths(unit), midpoints(unit)
    normal = spans(unit)[:, ::-1] * (-1, 1) / length[:, None]
    lines = np.column_stack([normal, -(normal * middle).sum(1)])

    points = _histogram_peaks(unit)
    for sigma in SIGMAS_RAD:
        sines, reach = _misalignment(lines, middle, points)
        likelihood = np.exp(-0.5 * (sines / sigma) ** 2)
        posterior = likelihood / (likelihood.sum(0) + np.exp(-0.5 * OUTLIER_SIGMAS**2))
        # Dividing by the squared reach turns Eq. 1's algebraic residual into an angle.
        points = fit_points(lines, posterior * length / np.maximum(reach, 0.1) ** 2)
        points = _merge_and_prune(points, posterior, length)
    points = points[:MAX_DIRECTIONS]

    sines = np.abs(_misalignment(lines, middle, points)[0])
    limit = np.full((1, len(lines)), OUTLIER_SIGMAS * SIGMAS_RAD[-1])
    groups = np.vstack([limit, sines]).argmin(0) + OUTLIER
    pixels = np.column_stack([points[:, :2] * scale + points[:, 2:] * centre, points[:, 2]])
    return Vanishing(pixels, groups, size)


def fit_points(lines: Array, weights: Array) -> Array:
    """Eq. 1: for each row w of weights, the unit v that minimises the sum of w (l . v)^2."""
    scatter = (weights[:, None, :] * lines.T) @ lines
    return np.linalg.eigh(scatter)[1][:, :, 0]


def _histogram_peaks(segments: Array) -> Array:
    """A point at infinity for each of the orientation histogram's highest peaks."""
    counts = circular_histogram(orientations(segments) / np.pi, ORIENTATION_BINS, lengths(segments))
    peaks = np.flatnonzero((counts > np.roll(counts, 1)) & (counts >= np.roll(counts, -1)))
    angles = (peaks[np.argsort(-counts[peaks])[:MAX_PEAKS]] + 0.5) * np.pi / ORIENTATION_BINS
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)])


def _misalignment(lines: Array, middle: Array, points: Array) -> tuple[Array, Array]:
    """The sine of the angle by which each line misses each point, and their distance (k x n)."""
    x, y, w = points.T[:, :, None]
    reach = np.hypot(x - w * middle[:, 0], y - w * middle[:, 1]) + 1e-9
    return points @ lines.T / reach, reach


def _merge_and_prune(points: Array, posterior: Array, length: Array) -> Array:
    """Order by support. A point next to a stronger one yields its lines, and weak ones go."""
    support = posterior @ length
    order = np.argsort(-support)
    points, support, counts = points[order], support[order], posterior.sum(1)[order]
    is_same = np.abs(points @ points.T) > MERGE_COSINE
    is_first = ~np.tril(is_same, -1).any(1)
    is_strong = (is_same @ counts >= MIN_LINES) & (
        is_same @ support >= MIN_LENGTH_SHARE * length.sum()
    )
    return points[is_first & is_strong]
