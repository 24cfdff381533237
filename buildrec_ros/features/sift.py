"""OpenCV's SIFT."""

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import to_grey


def sift(image: Image, count: int = 0) -> tuple[Array, Array]:
    """Positions (n x 2) and 8-bit descriptors (n x 128) of the `count` strongest points, or all."""
    keypoints, descriptors = cv2.SIFT.create(count).detectAndCompute(to_grey(image), None)
    if not keypoints:
        return np.zeros((0, 2), np.float32), np.zeros((0, 128), np.uint8)
    return np.asarray(cv2.KeyPoint.convert(keypoints)), descriptors.astype(np.uint8)


def root_sift(descriptors: Array) -> Array:
    """Unit vectors whose dot product is the Hellinger kernel of the descriptors."""
    values = descriptors.astype(np.float32)
    return np.sqrt(values / (values.sum(1, keepdims=True) + 1e-7))
