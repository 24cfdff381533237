import numpy as np
import pytest

from buildrec_ros.geometry.absolute import (
    Correspondences,
    linearise,
    p3p_ransac,
    refine,
    reprojection_errors,
    resolve_flip,
    whitener,
)
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform

FOCAL_PX = 600
seeded = pytest.mark.parametrize("seed", range(5))


def facing(distance_m, bearing_rad=0.3):
    """A camera that looks at a facade in the plane z = 0."""
    turn = Transform.from_rotation_vector((0, bearing_rad, 0))
    return turn @ Transform(np.eye(3), np.array([0, 0, -distance_m]))


def observe(rng, pose, size_m=4.0, relief_m=0.3, noise_px=0.3, depth_error_m=0.0, zoom=1.0):
    points = rng.uniform(-1, 1, (150, 3)) * (size_m / 2, size_m / 2, relief_m)
    local = pose.inverse().apply(points)
    rays = local / local[:, 2:]
    rays[:, :2] = zoom * rays[:, :2] + rng.normal(0, noise_px / FOCAL_PX, (150, 2))
    covariance = np.tile(np.eye(2) * (noise_px / FOCAL_PX) ** 2, (150, 1, 1))
    depth_error = np.outer(rng.uniform(0, depth_error_m, 150), (0, 0, 1))
    mapped = points + depth_error * rng.normal(size=(150, 1))
    return Correspondences(rays, covariance, mapped, depth_error, np.ones(150))


@seeded
def test_the_pose_is_found_among_wrong_matches_far_from_the_origin(seed):
    rng = np.random.default_rng(seed)
    seen, far = observe(rng, facing(8)), Transform.from_pose((4e5, 5e6, 0), rng.normal(size=4))
    seen.rays[:90] = rng.permutation(seen.rays[:90])
    pose = p3p_ransac(seen.rays, far.apply(seen.points), 2 / FOCAL_PX, needed=30)
    assert pose.distance_to(far @ facing(8))[0] < 0.1
    assert (reprojection_errors(seen.rays, far.apply(seen.points), pose)[90:] < 2 / FOCAL_PX).all()


@pytest.mark.parametrize("distance_m", [5, 20, 50])
def test_the_95_percent_region_holds_about_95_percent_of_the_truths(distance_m):
    rng, truth, inside = np.random.default_rng(0), facing(distance_m), []
    for _ in range(500):
        solution = refine(
            observe(rng, truth, depth_error_m=0.05), truth.moved(rng.normal(0, 0.003, 6))
        )
        error = solution.map_from_camera.difference_to(truth)[:3]
        spread = solution.covariance(0, FOCAL_PX)[:3, :3]
        inside.append(error @ np.linalg.solve(spread, error) < 7.815)
    assert 0.9 <= np.mean(inside) <= 0.99


def test_the_covariance_grows_with_range_and_with_the_maps_drift():
    rng = np.random.default_rng(0)
    near, far = (refine(observe(rng, facing(m)), facing(m)) for m in (5, 20))
    exact = np.diag(near.covariance(0, FOCAL_PX))
    assert (np.diag(far.covariance(0, FOCAL_PX)) > 4 * exact).all()
    assert (np.diag(near.covariance(0.01, FOCAL_PX))[:3] > 0.02**2).all()


@seeded
def test_the_mirrored_pose_of_a_flat_target_is_put_right(seed):
    seen = observe(np.random.default_rng(seed), facing(30), relief_m=0, noise_px=0.1)
    mirrored = refine(seen, facing(30, -0.3))
    assert mirrored.map_from_camera.distance_to(facing(30))[0] > 10
    solution = resolve_flip(seen, mirrored)
    assert solution.map_from_camera.distance_to(facing(30))[0] < 0.5
    assert not solution.has_mirror


@seeded
def test_a_flat_target_too_small_to_tell_from_its_mirror_is_flagged(seed):
    seen = observe(np.random.default_rng(seed), facing(100), relief_m=0)
    assert resolve_flip(seen, refine(seen, facing(100))).has_mirror


@seeded
def test_a_slightly_wrong_focal_length_shows_in_the_residuals(seed):
    seen = observe(np.random.default_rng(seed), facing(6), relief_m=2, noise_px=0.1, zoom=1.02)
    solution = refine(seen, facing(6))
    assert solution.lens_step[6:8] == pytest.approx([0.02, 0.02], abs=0.005)
    error = solution.map_from_camera.difference_to(facing(6))
    assert solution.lens_step[:6] == pytest.approx(error, abs=0.03)
    assert 0.02 * solution.by_focal == pytest.approx(error, abs=0.03)


@seeded
def test_the_jacobians_are_the_derivatives_of_the_projection(seed):
    rng, step = np.random.default_rng(seed), 1e-6
    pose = facing(6).moved(rng.normal(0, 0.1, 6))
    seen = observe(rng, pose, relief_m=2, depth_error_m=0.05)

    def projected(change, points=seen.points):
        fx, fy = np.exp(change[6:8])
        camera = Camera(2, 2, fx, fy, 0, 0, distortion=(change[8], 0, 0, 0))
        return camera.project(pose.moved(change[:6]).inverse().apply(points)).T

    *jacobians, residuals = linearise(seen.rays, seen.points, pose)
    here = projected(np.zeros(9))
    assert residuals == pytest.approx(seen.rays[:, :2].T - here)
    for jacobian, change in zip(jacobians, step * np.eye(9), strict=True):
        assert jacobian == pytest.approx((projected(change) - here) / step, abs=1e-5)
    slide = (projected(np.zeros(9), seen.points + step * seen.depth_error) - here).T / step
    spread = seen.covariance + slide[:, :, None] * slide[:, None]
    factors = whitener(seen, pose).transpose(2, 0, 1)
    whitened = factors @ spread @ factors.swapaxes(1, 2)
    assert whitened == pytest.approx(np.tile(np.eye(2), (150, 1, 1)), abs=1e-3)
