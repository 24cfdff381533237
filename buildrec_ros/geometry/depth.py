"""The depth of a view's features.

A feature with the ray (x, y, 1) and the inverse depth q lies at ray / q. On a plane, q is linear in
x and y, so a feature's `plane` is the vector with q = plane . ray.
"""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.patches import Tracks, inverses, nearness, track
from buildrec_ros.geometry.sight import Sight
from buildrec_ros.geometry.transform import Transform

PLANE_TRIALS = 120
PLANE_TOLERANCE = 0.02  # of the inverse depth
RELIEF = 0.12  # how far a facade's own features stand out from it, likewise
MAX_SEEDS = 400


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


def fitting(
    rays: Array, target_rays: Array, target_from_view: Transform, tolerance_rad: float
) -> Array:
    """Which matches meet, within the tolerance, in front of both cameras."""
    found = triangulate_rays(rays, target_rays, target_from_view)
    return (np.abs(found.epipolar_error) < tolerance_rad) & np.isfinite(found.inverse_depth)


def spread_planes(rays: Array, seeds: Array) -> Array:
    """A plane for every feature, from the inverse depths `seeds`, which are NaN for most.

    A window matched to its neighbour meets the epipolar line, and gets a depth far from the wall.
    So a seed keeps its own depth only if it is near the plane that the seeds around it vote for.
    """
    rng = np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(np.isfinite(seeds)))[:MAX_SEEDS]
    seed_rays, depths = rays[known], seeds[known]
    near = nearness(rays[:, :2], seed_rays[:, :2], 0.2 * rays[:, :2].std())

    first = rng.integers(len(known), size=PLANE_TRIALS)
    odds = near[known[first]] * rng.random((PLANE_TRIALS, len(known))) ** 4
    trials = np.zeros((PLANE_TRIALS, len(known)))
    np.put_along_axis(trials, np.argpartition(-odds, 3, axis=1)[:, :4], 1, axis=1)
    for _ in range(2):
        planes = _fit_planes(trials, seed_rays, depths)
        misfit = np.abs(planes @ seed_rays.T / depths - 1)
        trials = np.maximum(1 - (misfit / PLANE_TOLERANCE) ** 2, 0)
    choice = (near @ trials.T.astype(np.float32)).argmax(1)

    # The closest seeds on the chosen plane say how far the wall stands out here.
    plane = planes[choice]
    weights = near**4 * (misfit < RELIEF)[choice]
    offsets = (depths - planes @ seed_rays.T).astype(np.float32)[choice]
    plane[:, 2] += np.sum(weights * offsets, 1) / (weights.sum(1) + 1e-12)
    own = np.abs(np.sum(plane * rays, 1) / seeds - 1) < RELIEF
    plane[own] = through(plane[own], rays[own], seeds[own])
    return plane


def through(planes: Array, rays: Array, inverse_depth: Array) -> Array:
    """Planes of the same slopes that give the rays these inverse depths."""
    slopes = planes[:, :2]
    return np.column_stack([slopes, inverse_depth - np.sum(slopes * rays[:, :2], 1)])


def transfer(
    view: Sight, features: Array, planes: Array, target: Sight, target_from_view: Transform
) -> tuple[Array, Array]:
    """Where features on these planes should lie in the target, and the warps of their patches."""
    pixels = view.xy[features, None] + np.array([[0, 0], [1, 0], [0, 1]])
    rays = view.camera.rays(pixels.reshape(-1, 2))
    inverse_depth = np.sum(rays * np.repeat(planes, 3, axis=0), 1, keepdims=True)
    points = rays @ target_from_view.rotation.T + inverse_depth * target_from_view.translation
    seen = target.camera.project(np.where(inverse_depth > 0, points, np.nan)).reshape(-1, 3, 2)
    return seen[:, 0], (seen[:, 1:] - seen[:, :1]).swapaxes(1, 2)


def follow(
    view: Sight, features: Array, planes: Array, target: Sight, target_from_view: Transform
) -> Tracks:
    """Track features into the target from where their planes put them."""
    guess, warps = transfer(view, features, planes, target, target_from_view)
    return track(view.pyramid, target.pyramid, view.xy[features], guess, warps)


def smooth_part(rays: Array, errors: Array) -> float:
    """The root mean square of what a quadratic over the image explains of the errors.

    Noise averages out in it. What stays is the work of a wrong pose or calibration.
    """
    x, y = rays[:, 0], rays[:, 1]
    design = np.column_stack([rays, x * x, x * y, y * y])
    fitted = design @ np.linalg.lstsq(design, errors, rcond=None)[0]
    return float(np.sqrt(np.mean(fitted**2)))


def _fit_planes(weights: Array, rays: Array, inverse_depth: Array) -> Array:
    gram = (weights @ (rays[:, :, None] * rays[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    moments = weights @ (rays * inverse_depth[:, None])
    return np.linalg.solve(gram + 1e-9 * np.eye(3), moments[:, :, None])[:, :, 0]
