import numpy as np
import pytest

from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.relative import choose_motion, refine_motion
from buildrec_ros.geometry.transform import Transform

PIXEL = 1 / 600
seeded = pytest.mark.parametrize("seed", range(6))


def matches(rng, view_from_frame, relief_m, half_width_m=5.0):
    """Of a facade 10 m away, with a fifth of a pixel of noise and a tenth of them wrong."""
    points = rng.uniform(-1, 1, (200, 3)) * (half_width_m, half_width_m, relief_m) + (0, 0, 10)
    seen = view_from_frame.inverse().apply(points)
    rays, frame_rays = points / points[:, 2:], seen / seen[:, 2:]
    frame_rays[:, :2] += rng.normal(0, 0.2 * PIXEL, (200, 2))
    frame_rays[:20] = frame_rays[20:40]
    return rays, frame_rays, 0.7 * PIXEL


@seeded
@pytest.mark.parametrize("relief_m", [0, 0.1, 2])
def test_a_sidestep_is_recovered_before_flat_and_deep_scenes(seed, relief_m):
    rng = np.random.default_rng(seed)
    truth = Transform.from_rotation_vector(rng.normal(0, 0.1, 3), rng.normal((2, 0, 0), 0.1))
    found = choose_motion(*matches(rng, truth, relief_m)).inverse()
    direction = truth.translation / np.linalg.norm(truth.translation)
    assert found.distance_to(truth)[1] < 0.3
    assert np.degrees(np.linalg.norm(found.translation - direction)) < 2


@seeded
def test_a_camera_that_only_turned_has_no_direction(seed):
    rng = np.random.default_rng(seed)
    truth = Transform.from_rotation_vector(rng.normal(0, 0.1, 3))
    found = choose_motion(*matches(rng, truth, relief_m=2)).inverse()
    assert found.distance_to(truth) == pytest.approx((0, 0), abs=0.02)


@seeded
def test_the_two_motions_that_a_plane_allows_give_no_pose(seed):
    approach = Transform.from_rotation_vector((0, -0.1, 0), (1.5, 0, 3))
    with pytest.raises(NoPoseError, match="two different motions"):
        choose_motion(*matches(np.random.default_rng(seed), approach, 0, half_width_m=2))


@seeded
def test_relief_settles_what_a_plane_leaves_open(seed):
    approach = Transform.from_rotation_vector((0, -0.1, 0), (1.5, 0, 3))
    found = choose_motion(*matches(np.random.default_rng(seed), approach, 1, half_width_m=2))
    assert found.inverse().distance_to(approach)[1] < 0.5


@seeded
def test_random_matches_give_no_pose(seed):
    rays = np.random.default_rng(seed).uniform((-0.5, -0.5, 1), (0.5, 0.5, 1), (2, 100, 3))
    with pytest.raises(NoPoseError, match="features match"):
        choose_motion(*rays, 0.7 * PIXEL)


@seeded
def test_refinement_finds_the_motion_and_keeps_the_baseline(seed):
    rng = np.random.default_rng(seed)
    truth = Transform.from_rotation_vector(rng.normal(0, 0.1, 3), rng.normal((2, 0, 0), 0.1))
    rays, frame_rays, _ = matches(rng, truth, relief_m=3)
    start = truth.moved(rng.normal(0, 0.01, 6))
    found = refine_motion(rays, frame_rays, start.inverse(), 2 * PIXEL).inverse()
    assert np.linalg.norm(found.translation) == pytest.approx(np.linalg.norm(start.translation))
    assert found.distance_to(truth) == pytest.approx((0, 0), abs=0.08)
