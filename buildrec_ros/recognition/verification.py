"""Spatial verification: the matches that agree with each other, and their main plane."""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.matching import Nearest

TENTATIVE_MATCHES = 128
MARGIN_PREFERENCE = 3  # over similarity, in choosing those
MARGIN_WEIGHT = 6  # a distinct match counts for more
STEP_TOLERANCE = 0.28
MIN_STEP_PX = 8  # a nearer match is the same blob at another scale
FULL_STEP_PX = 140  # shorter steps count for less, since a poster or a van makes no long ones
BURST_PX = 22  # matches this near each other share their weight
TOLERANCE_PX = 10.0
MIN_FOR_PERSPECTIVE = 10
MAX_STRETCH = 3.5


@dataclass(frozen=True)
class Group:
    """The `tentative` pairs of a `Nearest`, the largest set of them that agree, and their score."""

    tentative: Array
    members: Array
    consistency: float


@dataclass(frozen=True)
class Plane:
    """Mutual matches that `view_from_frame`, a homography, explains: indices into the features.

    `margin` is the sum of theirs, as far as they last. `log_zoom` is of the view over the frame.
    """

    view_from_frame: Array
    in_frame: Array
    in_view: Array
    margin: float
    log_zoom: float


def consistent_matches(frame: LocalFeatures, view: LocalFeatures, nearest: Nearest) -> Group:
    """Count the triangles in the graph of compatible matches (Chen et al., 2022: SC²-PCR).

    Two matches are compatible if the step between them keeps its direction and grows by their own
    zoom. That holds on both sides of a street at once, which no homography does, and it finds a few
    right matches among many wrong ones, where random sampling would not.
    """
    in_frame, in_view = nearest.in_frame[nearest.mutual], nearest.in_view[nearest.mutual]
    lasting = np.sqrt(frame.lasting[in_frame] * view.lasting[in_view])
    promise = nearest.similarity[nearest.mutual] + MARGIN_PREFERENCE * nearest.margin
    order = np.argsort(-promise * np.minimum(2 * lasting, 1))[:TENTATIVE_MATCHES]
    pairs, weight = nearest.mutual[order], (lasting * (1 + MARGIN_WEIGHT * nearest.margin))[order]
    in_frame, in_view = nearest.in_frame[pairs], nearest.in_view[pairs]
    source, target = frame.upright_xy[in_frame], view.upright_xy[in_view]
    levels = view.levels[in_view] - frame.levels[in_frame]
    root = np.float32(LEVEL_STEP) ** (levels / np.float32(2))
    step, image = source[:, None] - source, target[:, None] - target
    agree = np.abs(image - root[:, None] * root * step) < STEP_TOLERANCE * np.abs(image) + 3
    length = np.abs(step)
    agree &= (np.abs(levels[:, None] - levels) <= 1) & (length > MIN_STEP_PX)
    weight /= np.sqrt(np.count_nonzero(length < BURST_PX, axis=1))
    graph = agree * np.minimum(length / np.float32(FULL_STEP_PX), 1)
    triangles = ((graph * weight) @ graph) * graph
    totals = triangles @ weight * weight
    seed = totals.argmax()
    shared = (graph[seed] * weight) @ agree * agree[seed]
    is_member = shared > 0.3 * shared.max()
    is_member[seed] = True
    return Group(pairs, pairs[is_member], float(np.log1p(max(totals.sum(), 0)) / 3))


def find_plane(
    frame: LocalFeatures, view: LocalFeatures, nearest: Nearest, group: Group
) -> Plane | None:
    """The homography that a group leads to, or None if no upright plane explains it."""
    in_frame, in_view, mutual = nearest.in_frame, nearest.in_view, nearest.mutual
    zoom = LEVEL_STEP ** (view.levels[in_view].astype(np.float32) - frame.levels[in_frame])
    source, target, best = frame.xy.take(in_frame, 0), view.xy.take(in_view, 0), group.tentative
    homography = _first_guess(source[group.members], target[group.members])
    if homography is None:
        return None
    homography = _refined(homography, source[best], target[best], zoom[best])
    agree = _agree(homography, source[mutual], target[mutual], zoom[mutual], TOLERANCE_PX)
    if agree.sum() < 3:
        return None
    ours, theirs = in_frame[mutual[agree]], in_view[mutual[agree]]
    margin = nearest.margin[agree] @ np.sqrt(frame.lasting[ours] * view.lasting[theirs])
    log_zoom = np.log1p(view.upright_xy[theirs].std()) - np.log1p(frame.upright_xy[ours].std())
    return Plane(homography, ours, theirs, max(float(margin), 0), float(log_zoom))


def _first_guess(source: Array, target: Array) -> Array | None:
    """An affine map as a homography or, if that mirrors or flattens the image, a similarity."""
    if len(source) < 4:
        return None
    for estimate in (cv2.estimateAffine2D, cv2.estimateAffinePartial2D):
        affine = estimate(source, target, None, cv2.RANSAC, TOLERANCE_PX, 100, 0.99, 0)[0]
        if affine is not None:
            (a, b), (c, d) = affine[:, :2]
            if a * a + b * b + c * c + d * d < (MAX_STRETCH + 1 / MAX_STRETCH) * (a * d - b * c):
                return np.vstack([affine, [0, 0, 1]])
    return None


def _refined(homography: Array, source: Array, target: Array, zoom: Array) -> Array:
    """Fit perspective to the matches that roughly agree, for as long as none are lost by it."""
    agree = _agree(homography, source, target, zoom, 1.4 * TOLERANCE_PX)
    for _ in range(2):
        if agree.sum() < MIN_FOR_PERSPECTIVE:
            break
        fitted = cv2.findHomography(source[agree], target[agree])[0]
        if fitted is None:
            break
        before, agree = agree, _agree(fitted, source, target, zoom, 1.4 * TOLERANCE_PX)
        if agree.sum() < before.sum() - 1:
            break
        homography = fitted
    return homography


def _agree(homography: Array, source: Array, target: Array, zoom: Array, limit_px: float) -> Array:
    """Whether each match lands where, and at the size that, the homography predicts."""
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    x, y = source.T
    inverse_depth = 1 / np.maximum(g * x + h * y + i, 1e-3)
    point = (complex(a, d) * x + complex(b, e) * y + complex(c, f)) * inverse_depth
    close = np.abs(point - target.view(np.complex64)[:, 0]) < limit_px * np.sqrt(zoom)
    size = cv2.determinant(homography) * inverse_depth * np.square(inverse_depth / zoom)
    return close & (size < 3.3) & (size > 1 / 3.3)
