import numpy as np
import pytest

from buildrec_ros.geometry.depth import smooth_part, triangulate_rays
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.depth.planes import lies_near, vote_planes

seeded = pytest.mark.parametrize("seed", range(5))


def random_rays(rng, count=300):
    return rng.uniform((-0.5, -0.4, 1), (0.5, 0.4, 1), (count, 3))


@seeded
def test_triangulation_recovers_depths_and_knows_their_variance(seed):
    rng = np.random.default_rng(seed)
    rays, depths = random_rays(rng, 2000), rng.uniform(8, 30, 2000)
    pose = Transform.from_rotation_vector(rng.normal(0, 0.1, 3), rng.normal((2, 0, 0), 0.5))
    seen = pose.apply(rays * depths[:, None])
    noisy = seen / seen[:, 2:] + rng.normal(0, (1e-3, 1e-3, 0), (2000, 3))
    found = triangulate_rays(rays, noisy, pose, np.tile(1e-6 * np.eye(2), (2000, 1, 1)))
    assert np.std((found.inverse_depth - 1 / depths) / found.variance**0.5) == pytest.approx(1, 0.1)
    assert np.std(found.epipolar_error) == pytest.approx(1e-3, 0.1)


def test_rays_that_part_or_share_their_origin_give_no_depth():
    ahead, aside = np.array([[0, 0, 1.0]]), np.array([[0.1, 0, 1.0]])
    for pose in (Transform(np.eye(3), np.array([-1.0, 0, 0])), Transform.identity()):
        assert np.isnan(triangulate_rays(ahead, aside, pose).inverse_depth).all()


@seeded
def test_two_walls_outvote_matches_to_the_wrong_window(seed):
    rays = random_rays(np.random.default_rng(seed))
    truth = 0.05 + 0.06 * np.abs(rays[:, 0])
    seeds = truth * np.where(np.arange(300) < 60, 1.4, 1)
    planes = vote_planes(rays, rays / seeds[:, None])
    assert np.median(np.abs(np.sum(planes * rays, 1) / truth - 1)) < 0.01
    trusted = lies_near(planes, rays, seeds)
    assert trusted[:60].mean() < 0.1
    assert trusted[60:].mean() > 0.95


@seeded
def test_the_smooth_part_of_errors_leaves_out_noise(seed):
    rng = np.random.default_rng(seed)
    rays, noise = random_rays(rng, 2000), rng.normal(0, 1, 2000)
    assert smooth_part(rays, noise) < 0.08
    assert smooth_part(rays, noise + 0.5) == pytest.approx(0.5, abs=0.08)
