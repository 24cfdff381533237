"""A camera's pose from points that posed views have measured."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.depth import smooth_part
from buildrec_ros.geometry.patches import determinants, median
from buildrec_ros.geometry.solution import MEDIAN_CHI2, Solution
from buildrec_ros.geometry.transform import Transform

LINEARISATIONS = 4
LINEAR_RAD = 0.004  # a smaller step leaves an error of a hundredth of a pixel
REWEIGHTINGS = 4
OUTLIER_SIGMAS = 4.0
SMALL_TARGET_RAD = 0.05
FLIP_COST_RATIO = 2.0
NOMINAL_FOCAL_PX = 500.0  # OpenCV's estimators expect pixels
# Of log fx, log fy and k1. It only keeps the equations regular where the scene does not tell.
LENS_PRIOR = np.linalg.inv([[0.1, 0.098, 0], [0.098, 0.1, 0], [0, 0, 0.02]])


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
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def only(self, chosen: Array) -> Correspondences:
        return Correspondences(*(getattr(self, f.name)[chosen] for f in fields(self)))


def reprojection_errors(rays: Array, points: Array, map_from_camera: Transform) -> Array:
    """How far each point appears from its ray under this pose, in radians."""
    return np.hypot(*(rays[:, :2].T - _project(points, map_from_camera)[:2]))


def p3p_ransac(rays: Array, points: Array, tolerance_rad: float, needed: int) -> Transform | None:
    """`map_from_camera`. It searches only as long as it takes to find the `needed` support."""
    if len(rays) < needed:
        return None
    options, centre = cv2.UsacParams(), points.mean(0)
    options.maxIterations = int(np.clip(5 * (len(rays) / needed) ** 3, 100, 2000))
    options.threshold, options.loMethod = NOMINAL_FOCAL_PX * tolerance_rad, cv2.LOCAL_OPTIM_NULL
    matrix = np.diag([NOMINAL_FOCAL_PX, NOMINAL_FOCAL_PX, 1])
    points, pixels, flat = points - centre, NOMINAL_FOCAL_PX * rays[:, :2], np.zeros(4)
    found, _, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, matrix, flat, params=options
    )
    if not found or len(inliers) < 4:
        return None
    agreeing = inliers.ravel().astype(int)
    turn, shift = cv2.solvePnPRefineLM(
        points[agreeing], pixels[agreeing], matrix, flat, turn, shift, (3, 5, 1e-4)
    )
    centred = Transform.from_rotation_vector(turn.ravel(), shift.ravel()).inverse()
    return Transform(centred.rotation, centred.translation + centre)


def refine(seen: Correspondences, start: Transform) -> Solution:
    """Gauss-Newton with a Geman-McClure loss. Points weigh by their noise and depth error."""
    pose, whitening = start, whitener(seen, start)
    offsets = seen.points - pose.translation
    distance = math.sqrt(median(np.einsum("ni,ni->n", offsets, offsets)))
    for _ in range(LINEARISATIONS):
        plain = linearise(seen.rays, seen.points, pose)
        rows = whitening[:, 0] * plain[:, :1] + whitening[:, 1] * plain[:, 1:]
        step, cost, scale = _reweighted_step(rows)
        pose = pose.moved(step)
        if max(math.hypot(*step[:3]) / distance, math.hypot(*step[3:])) < LINEAR_RAD:
            break
    robust = (rows / (1 + cost / (6 * scale))).reshape(10, -1)
    normal = robust @ robust.T + 1e-6 * np.eye(10)
    inliers = cost < OUTLIER_SIGMAS**2 * scale
    noise = median(np.sqrt(determinants(seen.covariance)))
    levelled = noise * (whitening[0] * rows[9, 0] + whitening[1] * rows[9, 1]).T[inliers]
    normal[6:9, 6:9] += scale * LENS_PRIOR
    return Solution(
        pose,
        inliers,
        range=distance,
        cost=scale * MEDIAN_CHI2,
        noise_rad=math.sqrt(noise),
        drift_rad=smooth_part(seen.rays[inliers], levelled),
        zoom=median(seen.zoom[inliers]),
        information=normal[:9, :9] / scale,
        lens_step=np.linalg.solve(normal[:9, :9], normal[:9, 9]),
    )


def resolve_flip(seen: Correspondences, solution: Solution) -> Solution:
    """The better of the two poses that a small, flat target allows (Schweighofer and Pinz)."""
    if min(cv2.meanStdDev(seen.rays[solution.inliers, None])[1][:2, 0]) > SMALL_TARGET_RAD:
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


def linearise(rays: Array, points: Array, pose: Transform) -> Array:
    """10 x 2 x n: derivatives by position, turn, log fx, log fy and k1, then the residuals."""
    x, y, q = _project(points, pose)
    zero, xy, squared = np.zeros(len(x)), x * y, x * x + y * y
    rows = np.array(
        [
            *((-q, zero), (zero, -q), (x * q, y * q)),
            *((xy, 1 + y * y), (-1 - x * x, -xy), (y, -x)),
            *((x, zero), (zero, y), (x * squared, y * squared)),
            (rays[:, 0] - x, rays[:, 1] - y),
        ]
    )
    rows[:6] = (pose.rotation @ rows[:6].reshape(2, 3, -1)).reshape(6, 2, -1)
    return rows


def whitener(seen: Correspondences, pose: Transform) -> Array:
    """2 x 2 x n: the inverse Cholesky factors of the residuals' covariances."""
    x, y, q = _project(seen.points, pose)
    error = pose.rotation.T @ seen.depth_error.T
    u, v = q * (error[0] - x * error[2]), q * (error[1] - y * error[2])
    a, b, _, c = seen.covariance.reshape(-1, 4).T
    # Expanded, the determinant stays exact where the depth error dwarfs the noise.
    determinant, first = a * c - b * b + a * v * v + c * u * u - 2 * b * u * v, a + u * u
    second = np.sqrt(first / determinant)
    return np.array([[first**-0.5, 0 * a], [-(b + u * v) / first * second, second]])


def _reweighted_step(rows: Array) -> tuple[Array, Array, float]:
    """The pose's step, each point's squared residual after it, and their robust variance.

    The residuals in `rows` are brought up to date.
    """
    jacobian, residuals, step = rows[:6].reshape(6, -1), rows[9], np.zeros(6)
    for remaining in range(REWEIGHTINGS, -1, -1):
        cost = np.einsum("in,in->n", residuals, residuals)
        scale = max(median(cost) / MEDIAN_CHI2, 1e-12)
        if remaining:
            weighted = (rows[:6] * np.square(6 * scale / (6 * scale + cost))).reshape(6, -1)
            normal, pull = weighted @ jacobian.T, weighted @ residuals.reshape(-1, 1)
            change = cv2.solve(normal, pull)[1].ravel()
            residuals -= (change @ jacobian).reshape(2, -1)
            step += change
    return step, cost, scale


def _project(points: Array, pose: Transform) -> tuple[Array, Array, Array]:
    """x, y and inverse depth. Points beside or behind the camera land far outside the image."""
    x, y, z = pose.rotation.T @ (points - pose.translation).T
    q = 1 / np.maximum(z, 0.1 * np.hypot(x, y) + 1e-12)
    return x * q, y * q, q
