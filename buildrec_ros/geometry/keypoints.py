"""The features of a calibrated image, and matching them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array

MAX_DISTANCE_RATIO = 0.85
SAME_BLOB_PX = 8  # a nearer feature is the same blob at another scale
MAX_SCALES = 4
LOOKALIKE_GAP = 0.1  # of the dot product: copies of one window differ by about this much


@dataclass(frozen=True)
class Keypoints:
    """Pixels, their directions (x, y, 1), and descriptors of unit length."""

    xy: Array
    rays: Array
    descriptors: Array

    def only(self, chosen: Array | slice) -> Keypoints:
        return Keypoints(self.xy[chosen], self.rays[chosen], self.descriptors[chosen])

    def match(self, other: Keypoints, count: int | None = None) -> tuple[Array, Array, Array]:
        """The `nearest` of our first `count`, with ratios of distances.

        A ratio is low only if the match has no look-alike in either image.
        """
        ours, theirs, own, rival = self.only(slice(count)).nearest(other)
        if len(ours):
            backward = _gaps(other.descriptors[theirs] @ self.descriptors.T, ours, self.xy)[1]
            rival = np.minimum(rival, backward)
        return ours, theirs, np.sqrt(np.maximum(own, LOOKALIKE_GAP) / rival)

    def nearest(self, other: Keypoints) -> tuple[Array, Array, Array, Array]:
        """Those that pass Lowe's ratio test, each once, their matches, and the `_gaps`."""
        if min(len(self.xy), len(other.xy)) < 2:
            return np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0)
        similarity = self.descriptors @ other.descriptors.T
        theirs = similarity.argmax(1)
        own, rival = _gaps(similarity, theirs, other.xy)
        ratio = np.sqrt(own / rival)
        ours = np.argsort(ratio, kind="stable")[: np.sum(ratio < MAX_DISTANCE_RATIO)]
        ours = ours[rank_in_cell(other.xy[theirs[ours]], SAME_BLOB_PX) == 0]
        ours = ours[rank_in_cell(self.xy[ours], SAME_BLOB_PX) == 0]
        return ours, theirs[ours], own[ours], rival[ours]


def rank_in_cell(xy: Array, side_px: float) -> Array:
    """For each point, how many before it lie in the same cell of a square grid."""
    cells = (xy // side_px).astype(int) @ [1, 2**16]
    order = np.argsort(cells, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return ranks


def _gaps(similarity: Array, chosen: Array, xy: Array) -> tuple[Array, Array]:
    """How far each row falls short of one at its chosen column, and at the best elsewhere."""
    rows, pixels = np.arange(len(chosen)), xy @ [1, 1j]
    own, rival = similarity[rows, chosen], np.zeros(len(chosen))
    table, taken = similarity, chosen
    for _ in range(MAX_SCALES):
        each = np.arange(len(rows))
        table[each, taken] = -1
        taken = table.argmax(1)
        rival[rows] = table[each, taken]
        same = np.abs(pixels[taken] - pixels[chosen[rows]]) < SAME_BLOB_PX
        table, rows, taken = table[same], rows[same], taken[same]
    return np.maximum(1 - own, 1e-4), np.maximum(1 - rival, 1e-4)
