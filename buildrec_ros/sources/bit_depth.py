"""Pixels of more than 8 bits."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image

DEEP_FLAGS = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
"""For `cv2.imdecode`: grey or BGR pixels as they are stored, with all their bits."""


def to_8_bits(pixels: Array) -> Image:
    """The top 8 of the bits in use.

    Sensors put 10, 12 or 14 bits at the low end of 16, and neither ROS nor PNG says how many.
    """
    if pixels.dtype == np.uint8:
        return pixels
    bits = int(pixels.max()).bit_length()
    bits = max(8, bits + bits % 2)
    if bits == 16:  # rounded, as cv_bridge does
        return cv2.convertScaleAbs(pixels, alpha=255 / 65535)
    return np.asarray(pixels >> (bits - 8), np.uint8)
