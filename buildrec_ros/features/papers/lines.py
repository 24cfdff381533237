"""Straight line segments: rows of x1, y1, x2, y2 in pixels."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import rescale_points, resize, size_of, to_grey

WORKING_SIDE_PX = 320
MIN_LENGTH_PX = 6  # at the working size


def detect_segments(image: Image) -> Array:
    """The image's segments (n x 4), found by LSD at the working size.

    Each runs with its darker side on the right, so its direction tells the edge's polarity.
    """
    grey = to_grey(resize(image, WORKING_SIDE_PX))
    # LSD's gradient threshold is absolute, and would find nothing at dusk.
    grey = cv2.normalize(grey, grey.copy(), 0, 255, cv2.NORM_MINMAX) if np.ptp(grey) > 16 else grey
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD).detect(grey)[0]
    segments = np.zeros((0, 4), np.float32) if found is None else found.reshape(-1, 4)
    segments = segments[lengths(segments) >= MIN_LENGTH_PX]
    return rescale_points(segments.reshape(-1, 2), size_of(grey), size_of(image)).reshape(-1, 4)


def spans(segments: Array) -> Array:
    """The vector from each segment's start to its end."""
    return segments[:, 2:] - segments[:, :2]


def lengths(segments: Array) -> Array:
    return np.hypot(*spans(segments).T)


def midpoints(segments: Array) -> Array:
    return (segments[:, :2] + segments[:, 2:]) / 2


def orientations(segments: Array) -> Array:
    """Angles from the x axis towards the y axis, from 0 to pi."""
    dx, dy = spans(segments).T
    return np.arctan2(dy, dx) % np.pi
