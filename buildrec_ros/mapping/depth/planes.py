"""The planes on which scattered points lie."""

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.patches import nearness

TRIALS = 90
MAX_SEEDS = 300
TOLERANCE = 0.02  # of the inverse depth
RELIEF = 0.12  # how far a facade's own features stand out from it, likewise


def vote_planes(rays: Array, seeds: Array) -> Array:
    """For each ray, the plane that the points around it vote for. It takes four or more."""
    rng = np.random.default_rng(0)
    seeds = seeds[rng.permutation(len(seeds))[:MAX_SEEDS]]
    seed_rays, seed_depths = seeds / seeds[:, 2:], 1 / seeds[:, 2]
    seed_xy, radius = seed_rays[:, :2], 0.2 * seed_rays[:, :2].std(0).mean()

    odds = nearness(rng.choice(seed_xy, TRIALS), seed_xy, radius)
    odds = odds * np.square(np.square(rng.random(odds.shape, np.float32)))
    members = np.zeros(odds.shape)
    np.put_along_axis(members, np.argpartition(-odds, 3, axis=1)[:, :4], 1, axis=1)
    for _ in range(2):
        planes = _fit(members, seed_rays, seed_depths)
        offsets = seed_depths - planes @ seed_rays.T
        members = np.maximum(1 - (offsets / seed_depths / TOLERANCE) ** 2, 0)
    near = nearness(rays[:, :2], seed_xy, radius)
    choice = (near @ members.T.astype(np.float32)).argmax(1)

    # The closest seeds on the chosen plane say how far the wall stands out here.
    weights = np.square(np.square(near, out=near), out=near)
    weights *= (np.abs(offsets / seed_depths) < RELIEF).astype(np.float32)[choice]
    relief = np.einsum("ij,ij->i", weights, offsets.astype(np.float32)[choice])
    relief /= np.einsum("ij->i", weights) + 1e-20
    return planes[choice] + relief[:, None] * [0, 0, 1]


def lies_near(planes: Array, rays: Array, inverse_depth: Array) -> Array:
    return np.abs(np.sum(planes * rays, 1) / inverse_depth - 1) < RELIEF


def _fit(weights: Array, rays: Array, inverse_depth: Array) -> Array:
    gram = (weights @ (rays[:, :, None] * rays[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    moments = weights @ (rays * inverse_depth[:, None])
    return np.linalg.solve(gram + 1e-9 * np.eye(3), moments[:, :, None])[:, :, 0]
