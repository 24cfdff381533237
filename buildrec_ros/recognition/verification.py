"""Matching a frame to one view, and finding the plane on which the matches agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures

TENTATIVE_MATCHES = 128
TOLERANCE_PX = 8.0
MIN_FOR_PERSPECTIVE = 10
MAX_STRETCH = 3.5
CELL_PX = 10
BATCH = 250  # rows of similarities that fit the processor's cache together


@dataclass(frozen=True)
class Nearest:
    """For each feature of a frame, the most similar one of a view. `mutual` lists, best first,
    the frame's features that are in turn the most similar to theirs."""

    in_view: Array
    similarity: Array
    mutual: Array


@dataclass(frozen=True)
class Plane:
    """Matches that `view_from_frame`, a homography, explains: indices into the features.

    `places` counts them once for each spot, since a blob may be found at several scales.
    """

    view_from_frame: Array
    in_frame: Array
    in_view: Array
    places: int


def match(frame: LocalFeatures, view: LocalFeatures) -> Nearest:
    in_view, similarity = np.empty(len(frame.xy), int), np.empty(len(frame.xy), np.float32)
    best_for_view = np.full(len(view.xy), -1, np.float32)
    for start in range(0, len(frame.xy), BATCH):
        rows = slice(start, start + BATCH)
        similarities = frame.descriptors[rows] @ view.descriptors.T
        in_view[rows] = similarities.argmax(1)
        similarity[rows] = similarities[np.arange(len(similarities)), in_view[rows]]
        np.maximum(best_for_view, similarities.max(0), out=best_for_view)
    mutual = np.flatnonzero(similarity >= best_for_view[in_view])
    return Nearest(in_view, similarity, mutual[np.argsort(-similarity[mutual])])


def find_plane(frame: LocalFeatures, view: LocalFeatures, nearest: Nearest) -> Plane | None:
    """The largest consistent set of matches, or None if no upright plane explains any."""
    best, in_view = nearest.mutual[:TENTATIVE_MATCHES], nearest.in_view
    zoom = LEVEL_STEP ** (view.levels[in_view].astype(np.float32) - frame.levels)
    group = best[_largest_group(frame.upright_xy[best], view.upright_xy[in_view[best]], zoom[best])]
    source, target = frame.xy, view.xy[in_view]
    homography = _first_guess(source[group], target[group])
    if homography is None:
        return None
    homography = _refined(homography, source[best], target[best], zoom[best])
    agree = _agree(homography, source, target, zoom, slack=1)
    inliers = nearest.mutual[agree[nearest.mutual]]
    if len(inliers) < 3:
        return None
    places = min(_count_places(source[agree]), _count_places(target[agree]))
    return Plane(homography, inliers, in_view[inliers], places)


def _largest_group(source: Array, target: Array, zoom: Array) -> Array:
    """Matches that agree pair by pair: between upright images, a step keeps its direction.

    This finds a few right matches among many wrong ones, where random sampling would not.
    """
    step, image = source[:, None] - source, target[:, None] - target
    root = np.sqrt(zoom)
    ratio = zoom[:, None] / zoom
    agree = np.abs(image - root[:, None] * root * step) < 0.35 * np.abs(image) + 3
    agree &= (ratio < 1.6) & (ratio > 1 / 1.6) & (np.abs(step) > 8)
    pairs = agree.astype(np.float32)
    triangles = (pairs @ pairs) * pairs
    seed = triangles.sum(1).argmax()
    return np.r_[seed, np.flatnonzero(triangles[seed] > 0.3 * triangles[seed].max())]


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
    agree = _agree(homography, source, target, zoom, slack=1.4)
    for _ in range(2):
        if agree.sum() < MIN_FOR_PERSPECTIVE:
            break
        fitted = cv2.findHomography(source[agree], target[agree])[0]
        if fitted is None:
            break
        before, agree = agree, _agree(fitted, source, target, zoom, slack=1.4)
        if agree.sum() < before.sum() - 1:
            break
        homography = fitted
    return homography


def _agree(homography: Array, source: Array, target: Array, zoom: Array, slack: float) -> Array:
    """Whether each match lands where, and at the size that, the homography predicts."""
    mapped = source @ homography[:, :2].T + homography[:, 2]
    depth = np.maximum(mapped[:, 2], 1e-3)
    area = np.linalg.det(homography) / depth**3
    error = np.square(mapped[:, :2] / depth[:, None] - target).sum(1)
    close = error < (slack * TOLERANCE_PX) ** 2 * zoom
    return close & (area < 3.3 * zoom**2) & (area > zoom**2 / 3.3)


def _count_places(xy: Array) -> int:
    return len(np.unique((xy // CELL_PX).view(np.complex64)))
