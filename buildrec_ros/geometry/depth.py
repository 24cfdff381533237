"""Points along the rays of a view: their inverse depths, and where another view sees them.

A point with the ray (x, y, 1) and the inverse depth q lies at ray / q. On a plane, q is linear in
x and y, so a plane is the vector with q = plane . ray.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.patches import inverses, median
from buildrec_ros.geometry.transform import Transform

_CORNERS = np.array([[0, 0], [1, 0], [0, 1]])


@dataclass(frozen=True)
class Triangulation:
    """Inverse depths with their variances, and each match's signed distance from its epipolar line.

    An inverse depth is NaN if the point would lie behind either camera.
    """

    inverse_depth: Array
    variance: Array
    epipolar_error: Array


def triangulate_rays(
    rays: Array, target_rays: Array, target_from_view: Transform, covariance: Array | None = None
) -> Triangulation:
    """Slide along `rays` to meet `target_rays`, whose x and y have the n x 2 x 2 `covariance`."""
    turned, shift = rays @ target_from_view.rotation.T, target_from_view.translation
    along = shift[:2] - target_rays[:, :2] * shift[2]
    gap = target_rays[:, :2] * turned[:, 2:] - turned[:, :2]
    weighted = along if covariance is None else (inverses(covariance) @ along[:, :, None])[:, :, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        strength = np.sum(weighted * along, 1)
        inverse_depth = np.sum(weighted * gap, 1) / strength
        z = turned[:, 2] + inverse_depth * shift[2]
        across = along[:, 0] * gap[:, 1] - along[:, 1] * gap[:, 0]
        return Triangulation(
            np.where((inverse_depth > 0) & (z > 0), inverse_depth, np.nan),
            z**2 / strength,
            across / (np.linalg.norm(along, axis=1) * np.abs(z)),
        )


def epipolar_inliers(
    rays: Array, target_rays: Array, target_from_view: Transform, tolerance_rad: float
) -> Array:
    """Which matches meet, within the tolerance, in front of both cameras."""
    found = triangulate_rays(rays, target_rays, target_from_view)
    return (np.abs(found.epipolar_error) < tolerance_rad) & np.isfinite(found.inverse_depth)


def compatible(
    rays: Array, target_rays: Array, target_from_view: Transform, tolerance_rad: float
) -> Array:
    """Which matches are inliers, or show no parallax, as from the same place or far away."""
    turned = rays @ target_from_view.rotation.T
    gap = np.linalg.norm(turned[:, :2] - target_rays[:, :2] * turned[:, 2:], axis=1)
    return (gap < tolerance_rad) | epipolar_inliers(
        rays, target_rays, target_from_view, tolerance_rad
    )


def patch_corners(camera: Camera, xy: Array, planes: Array) -> Array:
    """n x 3 x 3: where each pixel, the next across and the next down lie on the pixel's plane."""
    rays = camera.rays((xy[:, None] + _CORNERS).reshape(-1, 2)).reshape(-1, 3, 3)
    inverse_depth = np.einsum("nij,nj->ni", rays, planes)[:, :, None]
    return rays / np.where(inverse_depth > 0, inverse_depth, np.nan)


def project_patches(
    corners: Array, camera: Camera, camera_from_corners: Transform
) -> tuple[Array, Array]:
    """The pixels at which another camera sees these patches, and their affine warps."""
    seen = camera.project(camera_from_corners.apply(corners.reshape(-1, 3))).reshape(-1, 3, 2)
    return seen[:, 0], (seen[:, 1:] - seen[:, :1]).swapaxes(1, 2)


def through(planes: Array, rays: Array, inverse_depth: Array) -> Array:
    """Planes of the same slopes that give the rays these inverse depths."""
    slopes = planes[:, :2]
    return np.column_stack([slopes, inverse_depth - np.sum(slopes * rays[:, :2], 1)])


def smooth_part(rays: Array, errors: Array) -> float:
    """The root mean square of what a quadratic over the image explains of the errors.

    The share that noise would explain is taken off. What stays is the work of a wrong pose or
    calibration.
    """
    design = np.hstack([rays, rays[:, [0, 0, 1]] * rays[:, [0, 1, 1]]])
    coefficients = cv2.invert(design.T @ design + 1e-12 * np.eye(6))[1] @ design.T
    fitted = design @ (coefficients @ errors)
    limit = 3 * median(np.abs(errors - fitted).ravel())
    errors = np.minimum(np.maximum(errors, fitted - limit), fitted + limit)
    fitted = design @ (coefficients @ errors)
    by_chance = np.square(errors - fitted).sum() * design.shape[1] / len(design)
    return math.sqrt(max(np.square(fitted).sum() - by_chance, 0) / errors.size)
