import numpy as np

from buildrec_ros.features.vectors import unit
from buildrec_ros.geometry.keypoints import Keypoints, rank_in_cell


def keypoints(xy, descriptors, rng):
    return Keypoints(xy, xy, unit(descriptors + rng.normal(0, 0.1, descriptors.shape)))


def test_a_blob_at_two_scales_is_no_rival_to_itself_but_a_copy_elsewhere_is():
    rng = np.random.default_rng(0)
    xy, looks = np.outer(np.arange(30), (40, 0)) + 2.0, rng.normal(size=(30, 64))
    doubled = np.vstack([xy, xy[:10] + 1, xy[10:20] + 100]), np.vstack([looks, looks[:20]])
    ours, theirs, ratios = keypoints(xy, looks, rng).match(keypoints(*doubled, rng))
    assert set(ours[ratios < 0.7]) == {*range(10), *range(20, 30)}
    assert np.array_equal(theirs % 30, ours)


def test_points_are_ranked_within_their_cells():
    xy = np.array([[1, 1], [11, 1], [2, 2], [1, 11], [3, 3], [12, 2]])
    assert rank_in_cell(xy, 10).tolist() == [0, 0, 1, 0, 2, 1]
