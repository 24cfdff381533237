"""A camera's pose from points that posed views have measured."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import poselib

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.camera import UNIT_CAMERA
from buildrec_ros.geometry.depth import smooth_part
from buildrec_ros.geometry.patches import determinants, inverses
from buildrec_ros.geometry.solution import Solution
from buildrec_ros.geometry.transform import Transform

ITERATIONS = 5
OUTLIER_SIGMAS = 4.0
MEDIAN_CHI2 = 1.386  # of two degrees of freedom
MIN_FOCAL_CHANGE = 0.004
SMALL_TARGET_RAD = 0.05
FLIP_COST_RATIO = 2.0
REPEATED_NOISE = 1.05  # patches overlap and err together, the more so the more they are zoomed
DRIFT_SAMPLES = 1.5  # an error that is smooth over the image counts as this many measurements


@dataclass(frozen=True)
class Correspondences:
    """2D-3D: points that a frame sees along `rays`, whose x and y have the 2 x 2 `covariance`.

    `depth_error` is one standard deviation of each point, as a vector along the ray of its view.
    `zoom` is the ratio of its patch's sizes in the view and the frame, larger over smaller.
    """

    rays: Array
    covariance: Array
    points: Array
    depth_error: Array
    zoom: Array

    @classmethod
    def joined(cls, parts: Sequence[Correspondences]) -> Correspondences:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def only(self, chosen: Array) -> Correspondences:
        return Correspondences(*(getattr(self, f.name)[chosen] for f in fields(self)))

    def errors(self, map_from_camera: Transform) -> Array:
        """How far each point appears from its ray under this pose, in radians."""
        return np.linalg.norm(linearise(self, map_from_camera)[0], axis=1)


def p3p_ransac(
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


def refine(seen: Correspondences, start: Transform) -> Solution:
    """Gauss-Newton with a Geman-McClure loss. Points weigh by their noise and depth error."""
    pose = start
    for _ in range(ITERATIONS):
        residuals, jacobians, weights = linearise(seen, pose)
        cost = np.einsum("ni,nij,nj->n", residuals, weights, residuals)
        scale = max(float(np.median(cost)) / MEDIAN_CHI2, 1e-6)
        robust = 1 / (1 + cost / (6 * scale)) ** 2
        weighted = (weights * robust[:, None, None] @ jacobians).swapaxes(1, 2)
        information = np.tensordot(weighted, jacobians, ([0, 2], [0, 1])) + 1e-6 * np.eye(7)
        gradient = np.tensordot(weighted, residuals, ([0, 2], [0, 1]))
        pose = pose.moved(np.linalg.solve(information[:6, :6], gradient[:6]))

    inliers = cost < OUTLIER_SIGMAS**2 * scale
    inverse, with_focal = np.linalg.inv(information[:6, :6]), np.linalg.inv(information)
    noise = float(np.median(np.sqrt(determinants(seen.covariance))))
    levelled = noise * (weights @ residuals[:, :, None])[inliers, :, 0]
    focal_change = float(with_focal[6] @ gradient)
    is_clear = abs(focal_change) > max(5 * np.sqrt(scale * abs(with_focal[6, 6])), MIN_FOCAL_CHANGE)
    return Solution(
        pose,
        inliers,
        range=float(np.median(np.linalg.norm(seen.points - pose.translation, axis=1))),
        cost=scale * MEDIAN_CHI2,
        noise_rad=math.sqrt(noise),
        drift_rad=smooth_part(seen.rays[inliers], levelled),
        scatter=REPEATED_NOISE * np.sqrt(np.median(seen.zoom[inliers])) * scale * inverse,
        per_drift=inverse * inliers.sum() / (DRIFT_SAMPLES * noise),
        focal_change=focal_change if is_clear else 0.0,
        by_focal=-inverse @ information[:6, 6],
    )


def resolve_flip(seen: Correspondences, solution: Solution) -> Solution:
    """The better of the two poses that a small, flat target allows (Schweighofer and Pinz)."""
    if seen.rays[solution.inliers, :2].std(0).min() > SMALL_TARGET_RAD:
        return solution
    pose, points = solution.map_from_camera, seen.points[solution.inliers]
    centre = points.mean(0)
    normal = np.linalg.svd(points - centre, full_matrices=False)[2][2]
    towards = (pose.translation - centre) / np.linalg.norm(pose.translation - centre)
    axis = np.cross(towards, normal * np.sign(normal @ towards))
    tilt = math.asin(min(float(np.linalg.norm(axis)), 1))
    swing = Transform.from_rotation_vector(2 * axis / np.sinc(tilt / np.pi), centre)
    other = refine(seen, swing @ Transform(pose.rotation, pose.translation - centre))
    if pose.distance_to(other.map_from_camera)[1] < 2:
        return solution
    better, worse = sorted((solution, other), key=lambda each: each.cost)
    return replace(better, has_mirror=worse.cost < FLIP_COST_RATIO * better.cost)


def linearise(seen: Correspondences, pose: Transform) -> tuple[Array, Array, Array]:
    """Residuals, their Jacobians by position, turn and focal length, and their weight matrices."""
    offsets = seen.points - pose.translation
    local = offsets @ pose.rotation
    z = np.maximum(local[:, 2:], 0.1 * np.linalg.norm(local, axis=1, keepdims=True))
    xy = local[:, :2] / z
    by_point = (pose.rotation.T[:2] - xy[:, :, None] * pose.rotation.T[2]) / z[:, :, None]
    jacobians = np.dstack([-by_point, np.cross(by_point, offsets[:, None]), xy])
    slide = by_point @ seen.depth_error[:, :, None]
    precision = inverses(seen.covariance)
    pull = precision @ slide  # Sherman-Morrison, which stays exact where the slide dwarfs the noise
    weights = precision - pull * pull.swapaxes(1, 2) / (1 + slide.swapaxes(1, 2) @ pull)
    return seen.rays[:, :2] - xy, jacobians, weights
