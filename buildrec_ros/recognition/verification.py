"""Finding the plane on which the matches of a frame and a view agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.recognition.matching import Nearest

TENTATIVE_MATCHES = 112
MARGIN_PREFERENCE = 3  # over similarity, in choosing those
MARGIN_SAY = 20  # a distinct match counts for more in seeding the plane
STEP_TOLERANCE = 0.28
TOLERANCE_PX = 10.0
MIN_FOR_PERSPECTIVE = 10
MAX_STRETCH = 3.5
CELL_PX = 10


@dataclass(frozen=True)
class Plane:
    """Mutual matches that `view_from_frame`, a homography, explains: indices into the features.

    `margin` is the sum of theirs. `places` counts the spots where any matches agree, since a blob
    may be found at several scales.
    """

    view_from_frame: Array
    in_frame: Array
    in_view: Array
    margin: float
    places: int


def find_plane(frame: LocalFeatures, view: LocalFeatures, nearest: Nearest) -> Plane | None:
    """The largest consistent set of matches, or None if no upright plane explains any."""
    in_frame, in_view, mutual = nearest.in_frame, nearest.in_view, nearest.mutual
    promise = nearest.similarity[mutual] + MARGIN_PREFERENCE * nearest.margin
    order = np.argsort(-promise)[:TENTATIVE_MATCHES]
    best, say = mutual[order], 1 + MARGIN_SAY * nearest.margin[order]
    zoom = LEVEL_STEP ** (view.levels[in_view].astype(np.float32) - frame.levels[in_frame])
    upright = frame.upright_xy[in_frame[best]], view.upright_xy[in_view[best]]
    group = best[_largest_group(*upright, zoom[best], say)]
    source, target = frame.xy.take(in_frame, 0), view.xy.take(in_view, 0)
    homography = _first_guess(source[group], target[group])
    if homography is None:
        return None
    homography = _refined(homography, source[best], target[best], zoom[best])
    agree = _agree(homography, source, target, zoom, slack=1)
    inliers = mutual[agree[mutual]]
    if len(inliers) < 3:
        return None
    margin = float(nearest.margin[agree[mutual]].sum())
    places = min(_count_places(source[agree]), _count_places(target[agree]))
    return Plane(homography, in_frame[inliers], in_view[inliers], margin, places)


def _largest_group(source: Array, target: Array, zoom: Array, say: Array) -> Array:
    """Matches that agree pair by pair: between upright images, a step keeps its direction.

    This finds a few right matches among many wrong ones, where random sampling would not.
    """
    step, image = source[:, None] - source, target[:, None] - target
    root = np.sqrt(zoom)
    ratio = zoom[:, None] / zoom
    agree = np.abs(image - root[:, None] * root * step) < STEP_TOLERANCE * np.abs(image) + 3
    agree &= (ratio < 1.6) & (ratio > 1 / 1.6) & (np.abs(step) > 8)
    pairs = agree * say
    triangles = (pairs @ pairs) * agree
    seed = (triangles.sum(1) * say).argmax()
    is_member = triangles[seed] > 0.3 * triangles[seed].max()
    is_member[seed] = True
    return np.flatnonzero(is_member)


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
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    x, y = source.T
    inverse_depth = 1 / np.maximum(g * x + h * y + i, 1e-3)
    point = (complex(a, d) * x + complex(b, e) * y + complex(c, f)) * inverse_depth
    close = np.abs(point - target.view(np.complex64)[:, 0]) < slack * TOLERANCE_PX * np.sqrt(zoom)
    size = cv2.determinant(homography) * inverse_depth * np.square(inverse_depth / zoom)
    return close & (size < 3.3) & (size > 1 / 3.3)


def _count_places(xy: Array) -> int:
    return len(set((xy // CELL_PX).view(np.complex64)[:, 0].tolist()))
