"""A pose in the shape that every release of AMCL accepts."""

import math
from dataclasses import replace

import numpy as np

from buildrec_ros.localization.base import BasePose

# AMCL draws its particles from this covariance. They must cover the map's own errors too.
MIN_SIGMA_M = 0.1
MIN_SIGMA_RAD = math.radians(2)
MAX_VARIANCE = 1e9


def as_seed(pose: BasePose) -> BasePose:
    """The pose with a diagonal covariance that holds the full one's spread in x and y.

    Newer releases refuse a negative entry, valid as it is, and one above 1e9.
    """
    variances = np.diag(pose.covariance).copy()
    variances[:2] = np.linalg.eigvalsh(pose.covariance[:2, :2])[-1]
    floors = np.repeat([MIN_SIGMA_M**2, MIN_SIGMA_RAD**2], 3)
    return replace(pose, covariance=np.diag(np.clip(variances, floors, MAX_VARIANCE)))
