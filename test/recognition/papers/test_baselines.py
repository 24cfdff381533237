import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.papers import knn

HISTOGRAM = create_method("histogram", {})


def histogram_of(image):
    return HISTOGRAM.describe(image)["vector"]


def test_mean_colours_are_apart_by_their_euclidean_distance():
    method = create_method("mean-color", {})
    images = np.full((20, 20, 3), (13, 14, 10), np.uint8), np.full((20, 20), 10, np.uint8)
    colour, grey = (method.describe(image)["vector"] for image in images)
    assert method.distances(colour, grey[None]) == pytest.approx([5])


def test_the_divergence_is_of_the_frame_from_the_view():
    divergences = HISTOGRAM.distances(np.array([0.5, 0.5]), np.array([[0.5, 0.5], [0.9, 0.1]]))
    assert divergences == pytest.approx([0, np.log(5 / 3)])


@pytest.mark.parametrize("level", [0, 77, 255])
def test_a_flat_image_has_no_empty_bin(level):
    histogram = histogram_of(np.full((20, 20), level, np.uint8))
    assert histogram.min() > 0
    assert histogram.sum() == pytest.approx(1)


def test_a_histogram_does_not_follow_the_exposure():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    assert histogram_of(ramp // 2) == pytest.approx(histogram_of(ramp), abs=1e-6)


def test_a_descriptor_votes_for_the_majority_and_then_for_the_nearest():
    assert knn.commonest(np.array([[4, 7, 7], [4, 5, 6], [7, 4, 7]])).tolist() == [1, 0, 0]


def test_the_views_of_a_landmark_pool_their_votes_across_blocks(monkeypatch):
    monkeypatch.setattr(knn, "BLOCK", 4)
    points = np.random.default_rng(0).integers(0, 256, (9, 128), np.uint8)
    views = [{"descriptors": part, "xy": part[:, :2] / 1} for part in np.split(points, [4, 6])]
    method, labels = create_method("knn", {}), np.array([0, 1, 1])
    features = Column(3, views.__getitem__)
    score = method.scorer(Model(features, labels, method.index(features, labels)))
    assert score({"descriptors": points, "xy": points[:, :2] / 1}).views.tolist() == [2, 0]
