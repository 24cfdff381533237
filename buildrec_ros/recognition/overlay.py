"""Laying a frame over a view, to see whether all of it agrees and not just the matches."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import size_of
from buildrec_ros.features.local import LocalFeatures

MIN_OVERLAP_PX, AMPLE_OVERLAP_PX = 200, 2500  # one window or sign agrees with many another
NOISE = 1e-4


def edge_agreement(
    frame: LocalFeatures, view: LocalFeatures, view_from_frame: Array, fixed: Image | None
) -> float:
    """The correlation of the thumbnails' edges where the two overlap, outside the mask `fixed`.

    Edges count by their orientation alone, so a wall lit at night agrees with itself by day.
    """
    source, size = frame.thumbnail, size_of(view.thumbnail)
    mapping = _scaling(view.size, size) @ view_from_frame @ _scaling(size_of(source), frame.size)
    inside = np.zeros_like(source)
    inside[2:-2, 2:-2] = 1
    seen = cv2.warpPerspective(inside, mapping, size, flags=cv2.INTER_NEAREST)
    if fixed is not None:
        seen[cv2.dilate(fixed, np.ones((5, 5), np.uint8)) > 0] = 0
    if (overlap_px := np.count_nonzero(seen)) < MIN_OVERLAP_PX:
        return 0.0
    warped = cv2.warpPerspective(source, mapping, size, borderMode=cv2.BORDER_REPLICATE)
    weight = min(overlap_px / AMPLE_OVERLAP_PX, 1) ** 0.5
    return float(weight * _correlation(_edges(warped), _edges(view.thumbnail), seen))


def _scaling(old: tuple[int, int], new: tuple[int, int]) -> Array:
    x, y = new[0] / old[0], new[1] / old[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _edges(grey: Image) -> Array:
    """Each pixel's gradient with its angle doubled, less what its surroundings have in common."""
    dx, dy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    xx, yy = dx * dx, dy * dy
    weight = 1 / (xx + yy + 2500)
    field = cv2.merge([(xx - yy) * weight, 2 * dx * dy * weight])
    return cv2.GaussianBlur(field, (5, 5), 1.0) - cv2.blur(field, (13, 13))


def _correlation(first: Array, second: Array, mask: Image) -> float:
    """Of two-channel images under a mask. It tends to 0 as their variance falls to `NOISE`."""
    (mean_a, spread_a), (mean_b, spread_b) = (cv2.meanStdDev(x, mask=mask) for x in (first, second))
    covariance = sum(cv2.mean(first * second, mask)) - (mean_a * mean_b).sum()
    return float(
        covariance / np.sqrt(((spread_a**2).sum() + NOISE) * ((spread_b**2).sum() + NOISE))
    )
