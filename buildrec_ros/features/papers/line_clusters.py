"""Consistent line clusters and their two criteria for a building (Sun et al., §3.1).

Lengths are in pixels of an image at the lines' working size.
"""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import size_of, to_bgr
from buildrec_ros.features.papers.lines import lengths, midpoints, spans
from buildrec_ros.features.papers.vanishing import OUTLIER

SIDE_OFFSET_PX = 2
MIN_CHROMA = 12
COLOURS = 5  # dark, light and three hues
MAX_GAP_PX = 40
MIN_LINES = 3
MAX_LINES = 300  # the longest; the criteria compare all pairs
JUNCTION_REACH_PX = 4
MIN_CROSSING_SINE = 0.5
MIN_OVERLAP = 0.7


def line_clusters(image: Image, segments: Array, directions: Array) -> Array:
    """Each segment's cluster or OUTLIER, by colour pair, vanishing direction and position."""
    clusters = colour_pairs(image, segments) + COLOURS**2 * directions
    for position in midpoints(segments).T[::-1]:
        clusters = _split_at_gaps(clusters, position)
    is_kept = (np.bincount(clusters)[clusters] >= MIN_LINES) & (directions != OUTLIER)
    return np.where(is_kept, clusters, OUTLIER)


def colour_pairs(image: Image, segments: Array) -> Array:
    """A number for the unordered pair of coarse colours on each segment's two sides."""
    normal = spans(segments)[:, ::-1] * (-1, 1) / lengths(segments)[:, None]
    sides = midpoints(segments) + SIDE_OFFSET_PX * np.stack([normal, -normal])
    x, y = np.clip(sides.round().astype(int), 0, np.subtract(size_of(image), 1)).T
    pixels = cv2.cvtColor(to_bgr(image), cv2.COLOR_BGR2YCrCb)
    luma, cr, cb = pixels[y, x].T - np.array([cv2.mean(pixels)[0], 128, 128])[:, None, None]
    hue = (np.arctan2(cb, cr) * 1.5 / np.pi).round().astype(int) % 3
    colours = np.where(np.hypot(cb, cr) < MIN_CHROMA, luma > 0, 2 + hue)
    return colours.min(0) * COLOURS + colours.max(0)


def cluster_criteria(segments: Array, clusters: Array) -> Array:
    """The inter-cluster and the intra-cluster criterion, each that of its best cluster.

    They count a cluster's lines that meet a line of another cluster, as at a window's corner,
    and those that overlap a line of their own cluster, as along a row of windows.
    """
    longest = np.argsort(-lengths(segments), kind="stable")
    kept = longest[clusters[longest] != OUTLIER][:MAX_LINES]
    segments, clusters = segments[kept].astype(np.float32), clusters[kept]
    half, middle = lengths(segments)[:, None] / 2, midpoints(segments)
    tangent = spans(segments) / (2 * half)
    normal = tangent[:, ::-1] * np.array([-1, 1], np.float32)
    # Row i, column j: where j's middle lies along and across i, and the sine between them.
    along = tangent @ middle.T - (tangent * middle).sum(1, keepdims=True)
    across = normal @ middle.T - (normal * middle).sum(1, keepdims=True)
    sine = np.abs(normal @ tangent.T)
    is_same = clusters[:, None] == clusters

    reaches = np.abs(across) <= (half.T + JUNCTION_REACH_PX) * sine
    meets = reaches & reaches.T & (sine > MIN_CROSSING_SINE) & ~is_same
    shared = np.minimum(half, along + half.T) - np.maximum(-half, along - half.T)
    overlaps = (shared >= 2 * MIN_OVERLAP * np.maximum(half, half.T)) & is_same
    np.fill_diagonal(overlaps, False)
    return np.array([np.bincount(clusters, pairs.any(1), 1).max() for pairs in (meets, overlaps)])


def _split_at_gaps(clusters: Array, position: Array) -> Array:
    """Number the clusters anew from zero, cutting each where its positions leave a gap."""
    order = np.lexsort((position, clusters))
    starts = (np.diff(clusters[order]) != 0) | (np.diff(position[order]) > MAX_GAP_PX)
    split = np.zeros(len(order), int)
    split[order[1:]] = starts.cumsum()
    return split
