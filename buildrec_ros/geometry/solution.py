"""A fitted pose and its covariance, which `python -m benchmarks.pose` checks."""

import math
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform

MEDIAN_CHI2 = 1.386  # of two degrees of freedom
TRACKER_BIAS_PX = 0.025  # the drift that is measured where poses and calibration are exact
LENS_DRIFT_PX = 0.12
MAX_EXCUSE_PX = 0.5
OF_POSITION = 0.25  # the share of the drift's variance that is put down to the views' positions
REPEATED_NOISE = 1.05  # patches overlap and err together, the more so the more they are zoomed
DRIFT_SAMPLES = 1.5  # an error that is smooth over the image counts as this many measurements


@dataclass(frozen=True)
class Solution:
    """A pose, and what its residuals say of it. The lens is log fx, log fy and k1."""

    map_from_camera: Transform
    inliers: Array
    range: float
    cost: float
    """The median of the squared residuals, each in units of its own noise."""
    noise_rad: float
    drift_rad: float
    """The part of the residuals that is smooth over the image."""
    zoom: float
    information: Array
    """9 x 9, of the pose and the lens, as the residuals' scatter shows it."""
    lens_step: Array
    """The Gauss-Newton step of all nine, if the lens were free."""
    has_mirror: bool = False
    """Whether the mirrored pose before a flat target fits about as well."""

    def misfit(self, map_drift_rad: float, focal_px: float) -> float:
        """The `cost` less what a small error of the map accounts for."""
        excuse = min(map_drift_rad, MAX_EXCUSE_PX / focal_px)
        return self.cost / (1 + (excuse / self.noise_rad) ** 2)

    def covariance(self, map_drift_rad: float, focal_px: float, reach: float = 0.0) -> Array:
        """The 6 x 6 covariance, with the errors that do not average out over many points.

        A little drift in the map is the lens model's, which bends the image by about twice as much
        as epipolar lines show. More comes from the views' poses, whose error the frame inherits,
        the more so the further its `reach` in baselines. Drift beyond the map's is the frame's.
        """
        bias, lens = TRACKER_BIAS_PX / focal_px, LENS_DRIFT_PX / focal_px
        drift = math.sqrt(max(map_drift_rad**2 - bias**2, 0))
        bend = min(2 * drift, lens) ** 2 + 4 * max(self.drift_rad**2 - drift**2 - 4 * bias**2, 0)
        inherited = [self.range**2 * (OF_POSITION + reach**2)] * 3 + [1 + reach**2] * 3
        measured = self._inflation(math.sqrt(bend)) * np.linalg.inv(self.information[:6, :6])
        return measured + np.diag(inherited) * drift**2

    def lens_sigmas(self, change: Array, bend_rad: float) -> float:
        """How clearly the scene tells such a change of the lens from a smooth error of the map."""
        spread = self._inflation(bend_rad) * np.linalg.inv(self.information)[6:, 6:]
        return math.sqrt(abs(change @ np.linalg.solve(spread, change)))

    @property
    def by_focal(self) -> Array:
        """How the pose would follow a change of one in the focal length's logarithm."""
        return -np.linalg.solve(self.information[:6, :6], self.information[:6, 6:8].sum(1))

    def _inflation(self, bend_rad: float) -> float:
        scatter = self.noise_rad**2 * self.cost / MEDIAN_CHI2
        smooth = bend_rad**2 * int(self.inliers.sum()) / (DRIFT_SAMPLES * scatter)
        return REPEATED_NOISE * math.sqrt(self.zoom) + smooth
