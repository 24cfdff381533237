import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.alignment import align
from buildrec_ros.geometry.transform import Similarity, Transform


def scene(seed, count=12, depth_m=10):
    """True poses of cameras that look north and a little up, and the same in a model's frame."""
    random = np.random.default_rng(seed)
    angles = random.normal([0, -75, 0], [2, 5, 20], (count, 3))
    rotations = Rotation.from_euler("zxz", angles, degrees=True).as_matrix()
    positions = random.uniform(0, [60, depth_m, 0], (count, 3))
    truth = list(map(Transform, rotations, positions))
    shuffle = Similarity(0.07, Transform.from_pose([1, 2, 3], random.normal(size=4)))
    return truth, positions, [shuffle.apply_to_pose(pose) for pose in truth], random


def errors(alignment, model, truth):
    placed = map(alignment.map_from_model.apply_to_pose, model)
    return np.array([pose.distance_to(true) for pose, true in zip(placed, truth, strict=True)])


@pytest.mark.parametrize("seed", range(5))
def test_exact_positions_give_the_true_poses(seed):
    truth, positions, model, _ = scene(seed, count=4)
    alignment = align("abcd", model, positions, 0.01)
    assert errors(alignment, model, truth).max() < 0.05
    assert alignment.error_m == 0.01


@pytest.mark.parametrize("depth_m", [0, 10])
def test_the_recorded_errors_cover_the_true_ones_even_along_a_line(depth_m):
    for seed in range(20):
        truth, positions, model, random = scene(seed, depth_m=depth_m)
        alignment = align(12 * "a", model, random.normal(positions, 3), 3)
        metres, degrees = errors(alignment, model, truth).max(axis=0)
        assert metres < 3 * alignment.error_m < 15
        assert degrees < 3 * np.degrees(alignment.error_rad)


def test_a_mistyped_position_is_named_and_left_out(caplog):
    truth, positions, model, _ = scene(0, count=6)
    typed = positions.copy()
    typed[2, 0] += 100
    assert errors(align("abcdef", model, typed, 0.01), model, truth).max() < 0.01
    assert "the position of c is 100.0 m from" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda positions: positions[:2], "2 of the model's images"),
        (lambda positions: 0 * positions, "all the same"),
        (lambda positions: np.roll(positions, 5, axis=0), "do not fit"),
        (lambda positions: positions * (1, -1, 1), "upside down"),
    ],
)
def test_positions_that_cannot_place_the_model_are_refused(change, message):
    _, positions, model, _ = scene(0)
    given = change(positions)
    with pytest.raises(InputError, match=message):
        align(12 * "a", model[: len(given)], given, 0.01)
