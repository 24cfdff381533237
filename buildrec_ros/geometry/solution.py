"""A fitted pose and its covariance, which `python -m benchmarks.pose` checks."""

import math
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.transform import Transform

TRACKER_BIAS_PX = 0.025  # the drift that is measured where poses and calibration are exact
LENS_DRIFT_PX = 0.12
MAX_EXCUSE_PX = 0.5
MAX_FOCAL_CHANGE = 0.03


@dataclass(frozen=True)
class Solution:
    """A pose, and what its residuals say of it."""

    map_from_camera: Transform
    inliers: Array
    range: float
    cost: float
    """The median of the squared residuals, each in units of its own noise."""
    noise_rad: float
    drift_rad: float
    """The part of the residuals that is smooth over the image."""
    scatter: Array
    """The covariance that shows in the residuals."""
    per_drift: Array
    """What a smooth error of one radian would add to it."""
    focal_change: float
    """The relative change of the focal length that the residuals clearly ask for, or zero."""
    by_focal: Array
    """How the pose would follow a change of one."""
    has_mirror: bool = False
    """Whether the mirrored pose before a flat target fits about as well."""

    def misfit(self, map_drift_rad: float, focal_px: float) -> float:
        """The `cost` less what a small error of the map accounts for."""
        excuse = min(map_drift_rad, MAX_EXCUSE_PX / focal_px)
        return self.cost / (1 + (excuse / self.noise_rad) ** 2)

    def covariance(self, map_drift_rad: float, focal_px: float) -> Array:
        """The 6 x 6 covariance, with the errors that do not average out over many points.

        A little drift in the map is the lens model's, which bends the image by about twice as much
        as epipolar lines show. More comes from the views' poses, whose error the frame inherits.
        Drift beyond the map's comes from the frame's own lens.
        """
        bias, lens = TRACKER_BIAS_PX / focal_px, LENS_DRIFT_PX / focal_px
        drift = math.sqrt(max(map_drift_rad**2 - bias**2, 0))
        bend = min(2 * drift, lens) ** 2 + 4 * max(self.drift_rad**2 - drift**2 - 4 * bias**2, 0)
        inherited = np.diag(np.repeat([self.range, 1], 3) * drift) ** 2
        return self.scatter + bend * self.per_drift + inherited

    def focal_covariance(self, focal_error: float) -> Array:
        """What an uncertain focal length adds. One that is plainly wrong gives no pose."""
        if abs(self.focal_change) > MAX_FOCAL_CHANGE + 3 * focal_error:
            raise NoPoseError(
                "the calibration does not fit the frame: "
                f"its focal length seems {abs(self.focal_change):.0%} off"
            )
        return (focal_error**2 + self.focal_change**2) * np.outer(self.by_focal, self.by_focal)
