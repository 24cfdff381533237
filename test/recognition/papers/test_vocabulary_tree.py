import numpy as np
import pytest

from buildrec_ros import Recognizer, Source, Status, build_database
from buildrec_ros.database.container import Column
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.papers.kmeans_tree import KMeansTree
from buildrec_ros.recognition.papers.vocabulary_tree import entropy_weights, unit_vector
from buildrec_ros.simulation import OVERCAST

POINTS = np.random.default_rng(0).integers(0, 256, (300, 8), np.uint8)


def leaf_sizes(tree):
    nodes, counts = tree.passes(POINTS)
    return counts[np.diff(tree.first)[nodes] == 0]


def test_a_tree_has_its_branching_and_depth():
    tree = KMeansTree.grow(POINTS, 3, 2, 1)
    assert np.diff(tree.first).tolist() == [3] * 4 + [0] * 9
    assert tree.passes(POINTS)[1].sum() == 2 * len(POINTS)


def test_without_a_depth_clusters_are_divided_until_they_are_small():
    sizes = leaf_sizes(KMeansTree.grow(POINTS, 3, np.inf, 7))
    assert 1 < sizes.max() <= 7
    assert sizes.sum() == len(POINTS)


def test_a_point_reaches_the_leaf_that_was_made_for_it():
    tree = KMeansTree.grow(POINTS, 4, np.inf, 1)
    for point in POINTS[:20]:
        assert (tree.centres[tree.passes(point[None])[0][-1]] == point).all()


def test_equal_points_are_not_divided_for_ever():
    tree = KMeansTree.grow(POINTS[:2].repeat(50, axis=0), 3, np.inf, 1)
    assert len(tree.centres) == 3


def test_a_node_that_every_view_passes_has_no_weight():
    assert entropy_weights(np.array([8, 2, 1]), 8) == pytest.approx(np.log([1, 4, 8]))


@pytest.mark.parametrize("entropy", [True, False])
def test_the_inverted_file_gives_the_order_of_the_vectors_distances(entropy):
    method = create_method("vocabulary-tree", {"branching": 3, "entropy": entropy, "rerank": 1})
    frame, *views = ({"descriptors": part, "xy": part[:, :2] / 1} for part in np.split(POINTS, 6))
    features, labels = Column(5, views.__getitem__), np.arange(5)
    index = method.index(features, labels)
    tree = KMeansTree(index["centres"], index["half_norms"], index["first"])
    vectors = np.zeros((6, len(tree.centres)))
    for vector, each in zip(vectors, [frame, *views], strict=True):
        nodes, counts = tree.passes(each["descriptors"])
        vector[nodes] = unit_vector(counts, index["weights"][nodes])
    distances = np.linalg.norm(vectors[1:] - vectors[0], axis=1)
    scores = method.scorer(Model(features, labels, index))(frame)
    assert scores.views.tolist() == distances.argsort().tolist()
    assert (index["weights"] == 1).all() != entropy


def test_a_new_view_in_other_light_is_recognized(street, tmp_path):
    photos = list(street.references().photos)[1::3]
    build_database(Source(photos), tmp_path / "a.db", "vocabulary-tree")
    frame = street.render(street.view_of(street.known[0], 12, 10), OVERCAST)
    result = Recognizer(tmp_path / "a.db").recognize(frame)
    assert (result.status, result.landmark.id) == (Status.RECOGNIZED, "bakery")
