"""A camera's pose from points that posed views have measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import poselib

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.camera import UNIT_CAMERA
from buildrec_ros.geometry.depth import smooth_part
from buildrec_ros.geometry.patches import determinants, inverses
from buildrec_ros.geometry.transform import Transform

ITERATIONS = 5
OUTLIER_SIGMAS = 4.0
MEDIAN_CHI2 = 1.386  # of two degrees of freedom
# The two numbers that `python -m benchmarks.pose` checks.
REPEATED_NOISE = 3.0  # views share points and patches overlap, so noise counts this many times
DRIFT_SAMPLES = 4.0  # an error that is smooth over the image counts as this many measurements


@dataclass(frozen=True)
class Observations:
    """Points that a frame sees along `rays`, whose x and y have the 2 x 2 `covariance`.

    A point's position in the map is uncertain by the vector `slack`, along the ray of its view.
    """

    rays: Array
    covariance: Array
    points: Array
    slack: Array

    @classmethod
    def joined(cls, parts: Sequence[Observations]) -> Observations:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def only(self, chosen: Array) -> Observations:
        return Observations(*(getattr(self, f.name)[chosen] for f in fields(self)))


@dataclass(frozen=True)
class Solution:
    """A pose, and what its residuals say of it.

    `noise_covariance` is that of the position, the turn and the focal length's relative error,
    were the measurements' noise the only error.
    """

    map_from_camera: Transform
    inliers: Array
    cost: Array
    noise_covariance: Array
    noise_rad: float
    drift_rad: float

    def covariance(self, map_drift_rad: float) -> Array:
        """The 6 x 6 covariance, with the errors that do not average out over many points."""
        drift = (map_drift_rad**2 + self.drift_rad**2) / self.noise_rad**2
        factor = REPEATED_NOISE + drift * self.inliers.sum() / DRIFT_SAMPLES
        return factor * self.noise_covariance[:6, :6]


def consensus(
    rays: Array, points: Array, tolerance_rad: float, needed: int
) -> tuple[Transform, Array]:
    """`map_from_camera` by P3P in RANSAC, and which matches agree with it.

    It searches only as long as it takes to find a pose with the `needed` support.
    """
    trials = int(np.clip(5 * (len(rays) / needed) ** 3, 100, 2000))
    centre = points.mean(0)
    options = {"max_reproj_error": tolerance_rad, "min_iterations": 50, "max_iterations": trials}
    pose, report = poselib.estimate_absolute_pose(
        rays[:, :2], points - centre, UNIT_CAMERA, options, {"max_iterations": 10}
    )
    found = Transform(np.eye(3), centre) @ Transform(pose.R, pose.t).inverse()
    return found, np.array(report["inliers"], bool)


def refine(seen: Observations, start: Transform) -> Solution:
    """Robust Gauss-Newton, which weighs each point by its noise and by the doubt in its depth."""
    pose = start
    for _ in range(ITERATIONS):
        residuals, jacobians, weights = _linearise(seen, pose)
        cost = np.einsum("ni,nij,nj->n", residuals, weights, residuals)
        scale = max(float(np.median(cost)) / MEDIAN_CHI2, 1e-6)
        robust = 1 / (1 + cost / (6 * scale)) ** 2
        weighted = (weights * robust[:, None, None] @ jacobians).reshape(-1, 7)
        information = weighted.T @ jacobians.reshape(-1, 7) + 1e-9 * np.eye(7)
        gradient = weighted.T @ residuals.ravel()
        pose = pose.moved(np.linalg.solve(information[:6, :6], gradient[:6]))
    inliers = cost < OUTLIER_SIGMAS**2 * scale
    noise = np.sqrt(np.median(np.sqrt(determinants(seen.covariance))) * scale)
    whitened = (weights @ residuals[:, :, None])[:, :, 0] * noise**2 / scale
    return Solution(
        pose,
        inliers,
        cost,
        scale * np.linalg.inv(information[:6, :6]),
        float(noise),
        smooth_part(seen.rays[inliers], whitened[inliers]),
    )


def _linearise(seen: Observations, pose: Transform) -> tuple[Array, Array, Array]:
    """Residuals, their Jacobians by position, turn and focal length, and their weight matrices."""
    offsets = seen.points - pose.translation
    local = offsets @ pose.rotation
    z = np.maximum(local[:, 2:], 1e-6)
    xy = local[:, :2] / z
    by_point = (pose.rotation.T[:2] - xy[:, :, None] * pose.rotation.T[2]) / z[:, :, None]
    jacobians = np.dstack([-by_point, np.cross(by_point, offsets[:, None]), xy])
    slide = by_point @ seen.slack[:, :, None]
    weights = inverses(seen.covariance + slide * slide.swapaxes(1, 2))
    return seen.rays[:, :2] - xy, jacobians, weights
