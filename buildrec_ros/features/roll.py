"""How far the camera is rolled, from the direction of upright edges."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array

DEGREES = np.arange(-90, 90)
TOLERATED_DEG = 10  # descriptors bear this much, and perspective tilts edges as far
PRIOR = np.exp(-0.5 * (DEGREES / 35) ** 2) * (np.abs(DEGREES) <= 40)


def estimate_roll(grey: Array, lasting: Array) -> float:
    """The angle in radians, clockwise as displayed, by which verticals lean; 0 if only slightly.

    Edges count by the map `lasting`, since a road's lines lean whichever way the camera does.
    """
    smooth = cv2.GaussianBlur(grey, (5, 5), 1.0)
    dx, dy = cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)
    xx, yy, xy = (cv2.blur(product, (7, 7))[::2, ::2] for product in (dx * dx, dy * dy, dx * dy))
    strength, doubled = cv2.cartToPolar(xx - yy, 2 * xy, angleInDegrees=True)
    energy = xx + yy
    straightness = np.square(np.square(strength / (energy + 0.1 * energy.mean() + 1e-6)))
    straightness *= cv2.resize(lasting, straightness.shape[::-1])
    bins = (doubled / 2 + 90.5).astype(int) % 180
    histogram = np.bincount(bins.ravel(), straightness.ravel(), 180)
    counts = cv2.GaussianBlur(np.tile(histogram, 3)[None], (19, 1), 3)[0, 180:360]
    support = (counts + 0.3 * np.roll(counts, 90)) * PRIOR
    is_level = np.abs(DEGREES) <= TOLERATED_DEG
    if support.max() <= 1.2 * support[is_level].max():
        return 0.0
    return float(np.radians(DEGREES[support.argmax()]))
