import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from buildrec_ros.geometry.transform import Similarity, Transform, base_pose

seeded = pytest.mark.parametrize("seed", range(10))


def random_pose(rng):
    return Transform.from_pose(rng.normal(0, 5, 3), rng.normal(size=4))


@seeded
def test_rotations_agree_with_scipy(seed):
    quaternion = np.random.default_rng(seed).normal(size=4)
    pose, expected = Transform.from_pose([0, 0, 0], quaternion), Rotation.from_quat(quaternion)
    assert np.allclose(pose.rotation, expected.as_matrix())
    assert np.allclose(pose.quaternion, expected.as_quat(canonical=True))
    assert np.allclose(pose.rotation_vector, expected.as_rotvec())


@pytest.mark.parametrize("angle", [0, 1e-9, np.pi - 1e-9, np.pi])
def test_extreme_angles_survive_a_round_trip(angle):
    pose = Transform.from_rotation_vector(angle * np.array([0.6, 0, 0.8]))
    assert np.linalg.norm(pose.rotation_vector) == pytest.approx(angle, abs=1e-12)


@pytest.mark.parametrize("quaternion", [[0, 0, 0, 0], [np.nan, 0, 0, 1]])
def test_a_quaternion_without_a_direction_is_refused(quaternion):
    with pytest.raises(ValueError, match="not a rotation"):
        Transform.from_pose([0, 0, 0], quaternion)


@seeded
def test_composing_applies_the_right_one_first_and_the_inverse_undoes(seed):
    rng = np.random.default_rng(seed)
    a, b, points = random_pose(rng), random_pose(rng), rng.normal(size=(5, 3))
    assert np.allclose((a @ b).apply(points), a.apply(b.apply(points)))
    assert np.allclose(a.inverse().apply(a.apply(points)), points)


@seeded
def test_interpolation_takes_the_shortest_turn(seed):
    rng = np.random.default_rng(seed)
    a, b = random_pose(rng), random_pose(rng)
    between = a.interpolate(b, 0.3)
    expected = Slerp([0, 1], Rotation.from_matrix([a.rotation, b.rotation]))(0.3)
    assert np.allclose(between.rotation, expected.as_matrix())
    assert np.allclose(between.translation, 0.7 * a.translation + 0.3 * b.translation)


@seeded
def test_a_similarity_moves_a_pose_with_the_points_that_it_sees(seed):
    rng = np.random.default_rng(seed)
    similarity = Similarity(rng.uniform(0.1, 10), random_pose(rng))
    points, pose = rng.normal(size=(6, 3)), random_pose(rng)
    seen = similarity.apply_to_pose(pose).inverse().apply(similarity.apply(points))
    assert np.allclose(seen, similarity.scale * pose.inverse().apply(points))


@seeded
def test_the_base_covariance_follows_the_lever_arm(seed):
    rng = np.random.default_rng(seed)
    camera, mounting, error = random_pose(rng), random_pose(rng), rng.normal(0, 1e-6, 6)
    base, covariance = base_pose(camera, np.outer(error, error), mounting)
    shift = base.difference_to(camera.moved(error) @ mounting.inverse())
    assert np.allclose(covariance, np.outer(shift, shift), rtol=1e-2, atol=1e-14)
