"""Localized colour histograms (Zhang and Košecká, §2.2 to §2.4)."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import resize, size_of, to_bgr, to_grey
from buildrec_ros.features.papers.circular import circular_histogram
from buildrec_ros.features.papers.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.papers.vanishing import OUTLIER, Vanishing, find_vanishing_points

HUE_BINS = 16
MIN_GRADIENT = 2  # grey levels per pixel
MAX_DEVIATION_RAD = np.radians(30)  # τ_o
MIN_CHROMA = 1.5  # below it, rounding to 8 bits decides the hue
CB_CR_FROM_BGR = np.array([[0.5, -0.385, -0.115], [-0.046, -0.454, 0.5]], np.float32)


def indexing_vector(image: Image) -> Array:
    """The localized histogram of an image of any size; zeros if it lacks lines or colour."""
    small, groups, vertical = _grouped(image)
    return localized_histogram(small, groups, vertical)


def single_histogram(image: Image) -> Array:
    """Table 1's "single histogram": the pixels of all groups together."""
    small, groups, _ = _grouped(image)
    return hue_histogram(small, groups != OUTLIER)


def line_histogram(image: Image) -> Array:
    """Table 1's "line pixels": one histogram of the pixels on the segments."""
    small = resize(image, WORKING_SIDE_PX)
    ends = detect_segments(small).round().astype(np.int32).reshape(-1, 2, 2)
    mask = cv2.polylines(np.zeros(small.shape[:2], np.uint8), list(ends), False, (1,))
    return hue_histogram(small, mask > 0)


HISTOGRAMS = {"lines": line_histogram, "single": single_histogram, "localized": indexing_vector}


def pixel_groups(image: Image, vanishing: Vanishing) -> Array:
    """For each pixel, the row of the vanishing point that its edge aims at, or OUTLIER (§2.2).

    Patches of fewer pixels than half the image's width are clutter, and outliers too.
    """
    grey = to_grey(image)
    gx = cv2.Sobel(grey, cv2.CV_32F, 1, 0, scale=1 / 8)
    gy = cv2.Sobel(grey, cv2.CV_32F, 0, 1, scale=1 / 8)
    energy = gx * gx + gy * gy
    columns, rows = (np.arange(side, dtype=np.float32) for side in size_of(grey))
    nearest = np.full(grey.shape, OUTLIER, np.int8)
    # The gradient's squared component along the way to a point: zero for an edge that aims at it.
    least = energy * np.float32(np.sin(MAX_DEVIATION_RAD) ** 2) * (energy > MIN_GRADIENT**2)
    for group, (x, y, w) in enumerate(vanishing.points.astype(np.float32)):
        dx, dy = x - w * columns, (y - w * rows)[:, None]
        along = (gx * dx + gy * dy) ** 2 / (dx * dx + dy * dy + 1e-9)
        np.putmask(nearest, along < least, group)
        least = np.minimum(least, along)
    for group in range(len(vanishing.points)):
        patches = cv2.connectedComponents((nearest == group).view(np.uint8))[1]
        is_clutter = np.bincount(patches.ravel()) < grey.shape[1] / 2
        is_clutter[0] = False  # all that is not in this group
        np.putmask(nearest, is_clutter.take(patches), OUTLIER)
    return nearest


def hues(bgr: Array) -> Array:
    """Eq. 2: the hue, from -1 to 1, of each pixel (n x 3) that is not grey."""
    cb, cr = CB_CR_FROM_BGR @ bgr.T.astype(np.float32)
    has_hue = cb * cb + cr * cr >= MIN_CHROMA**2
    return np.arctan2(cb[has_hue], cr[has_hue]) / np.float32(np.pi)


def hue_histogram(image: Image, mask: Array) -> Array:
    """The interpolated histogram of the masked pixels. It sums to one, or is zero with no hue."""
    pixels = to_bgr(image).reshape(-1, 3).compress(mask.ravel(), axis=0)
    counts = circular_histogram((hues(pixels) + 1) / 2, HUE_BINS)
    return (counts / max(counts.sum(), 1)).astype(np.float32)


def localized_histogram(image: Image, groups: Array, vertical: int | None) -> Array:
    """32 bins: the vertical group's hues, then those of the left and right groups together."""
    is_vertical = np.zeros(groups.shape, bool) if vertical is None else groups == vertical
    is_horizontal = (groups != OUTLIER) & ~is_vertical
    return np.concatenate([hue_histogram(image, is_vertical), hue_histogram(image, is_horizontal)])


def chi_squared(histogram: Array, models: Array) -> Array:
    """Eq. 4 against each row of `models`, skipping bins that are empty in both.

    Over histograms laid end to end it is the sum of their distances, which is Eq. 3.
    """
    return ((models - histogram) ** 2 / np.maximum(models + histogram, 1e-12)).sum(-1)


def _grouped(image: Image) -> tuple[Image, Array, int | None]:
    """The image at the working size, its pixels' groups, and which group is the vertical one."""
    small = resize(image, WORKING_SIDE_PX)
    vanishing = find_vanishing_points(detect_segments(small), size_of(small))
    return small, pixel_groups(small, vanishing), vanishing.vertical
