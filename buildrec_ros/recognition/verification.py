"""Stage 2 and 3: match a frame to one view, and find the plane on which the matches agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures

TENTATIVE_MATCHES = 128
TOLERANCE_PX = 6.0
MIN_FOR_PERSPECTIVE = 10
MAX_STRETCH = 3.5
CELL_PX = 10


@dataclass(frozen=True)
class Verified:
    """Matches that `view_from_frame`, a homography, explains: indices into the features.

    `places` counts them once for each spot, since a blob may be found at several scales.
    `margin` sums how far each beats its best rival elsewhere in the view, which is next to nothing
    for one window among many.
    """

    view_from_frame: Array
    in_frame: Array
    in_view: Array
    places: int
    margin: float


def verify(frame: LocalFeatures, view: LocalFeatures) -> Verified | None:
    """The largest consistent set of matches, or None if no upright plane explains any."""
    if min(len(frame.xy), len(view.xy)) < 4:
        return None
    similarities = frame.descriptors @ view.descriptors.T
    nearest = similarities.argmax(1)
    similarity = similarities[np.arange(len(nearest)), nearest]
    mutual = np.flatnonzero(similarity >= similarities.max(0)[nearest])
    best = mutual[np.argsort(-similarity[mutual])[:TENTATIVE_MATCHES]]
    zoom = LEVEL_STEP ** (view.levels[nearest].astype(np.float32) - frame.levels)
    group = best[_largest_group(frame.upright_xy[best], view.upright_xy[nearest[best]], zoom[best])]
    source, target = frame.xy, view.xy[nearest]
    homography = _first_guess(source[group], target[group])
    if homography is None:
        return None
    for slack in (1.4, 1.4, 1.0):
        agree = _agree(homography, source, target, zoom, slack)
        inliers = best[agree[best]] if slack > 1 else mutual[agree[mutual]]
        if slack > 1 and len(inliers) >= MIN_FOR_PERSPECTIVE:
            refined = cv2.findHomography(source[inliers], target[inliers])[0]
            homography = homography if refined is None else refined
    if len(inliers) < 3:
        return None
    rivals = similarities[inliers]
    rivals[np.abs(view.upright_xy - view.upright_xy[nearest[inliers], None]) < CELL_PX] = 0
    return Verified(
        homography,
        inliers,
        nearest[inliers],
        min(_count_places(source[agree]), _count_places(target[agree])),
        float(np.maximum(similarity[inliers] - rivals.max(1), 0).sum()),
    )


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
    """An affine map as a homography, unless it mirrors or flattens the image."""
    if len(source) < 4:
        return None
    affine = cv2.estimateAffine2D(
        source, target, ransacReprojThreshold=TOLERANCE_PX, maxIters=100, refineIters=0
    )[0]
    if affine is None:
        return None
    (a, b), (c, d) = affine[:, :2]
    if not a * a + b * b + c * c + d * d < (MAX_STRETCH + 1 / MAX_STRETCH) * (a * d - b * c):
        return None
    return np.vstack([affine, [0, 0, 1]])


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
