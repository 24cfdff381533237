import numpy as np
import pytest
from sklearn.tree import ExtraTreeRegressor

from buildrec_ros import BuildrecError
from buildrec_ros.database.container import Column
from buildrec_ros.recognition.methods import create_method
from buildrec_ros.recognition.papers.extra_trees import random_subwindows
from buildrec_ros.recognition.papers.forest import Forest

SAMPLES, UNSEEN = np.random.default_rng(0).integers(0, 256, (2, 60, 20), np.uint8)
OWNERS = np.arange(60) // 3


def test_every_tree_knows_its_samples():
    assert (Forest.grow(SAMPLES, OWNERS, 4).votes(SAMPLES) == OWNERS[:, None]).all()


def test_the_plain_arrays_vote_as_the_library_does():
    trees = [ExtraTreeRegressor(max_features=1, random_state=seed) for seed in range(3)]
    expected = [tree.fit(SAMPLES, OWNERS).predict(UNSEEN) for tree in trees]
    assert (expected == Forest.grow(SAMPLES, OWNERS, 3).votes(UNSEEN).T).all()


def test_subwindows_are_in_hsv_and_follow_their_seed():
    blue = np.full((40, 60, 3), (200, 0, 0), np.uint8)
    assert (random_subwindows(blue, 5, 0).reshape(5, 256, 3) == (120, 255, 200)).all()
    noise = SAMPLES.reshape(20, 20, 3)
    first, again, other = (random_subwindows(noise, 5, seed) for seed in (0, 0, 1))
    assert (first == again).all()
    assert (first != other).any()


def test_a_forest_too_large_for_memory_is_refused():
    method = create_method("extra-trees", {"subwindows": 1000})
    view = method.describe(SAMPLES)
    with pytest.raises(BuildrecError, match="at most 699 views with these options, not 700"):
        method.index(Column(700, lambda _: view), np.arange(700))
