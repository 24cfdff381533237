from dataclasses import replace

import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.features.vectors import unit
from buildrec_ros.recognition.retrieval.words import SHORTLIST_VIEWS, WordIndex, build_word_index

SIZE, COUNT = (512, 384), 300


def made_up(seed):
    random = np.random.default_rng(seed)
    xy, descriptors = np.float32(random.uniform(20, (490, 360), (COUNT, 2))), noise(random)
    levels, blank = np.zeros(COUNT, np.int8), np.zeros((96, 128), np.uint8)
    return LocalFeatures(SIZE, 0.0, xy, levels, descriptors, blank, np.ones(COUNT), SIZE)


def noise(random):
    return unit(random.standard_normal((COUNT, 64), np.float32))


def seen_again(view):
    descriptors = unit(view.descriptors + 0.4 * noise(np.random.default_rng(999)))
    return replace(view, xy=view.xy + np.float32(12), descriptors=descriptors)


def index_of(views):
    return WordIndex(build_word_index(Column(len(views), lambda i: views[i].to_arrays())))


@pytest.fixture(scope="module")
def views():
    return [made_up(seed) for seed in range(60)]


def test_a_view_seen_again_comes_first(views):
    index = index_of(views)
    assert [index.shortlist(seen_again(views[i]))[0][0] for i in (0, 31, 59)] == [0, 31, 59]


def test_the_same_features_in_disorder_get_few_votes(views):
    shuffled = replace(views[0], xy=views[1].xy)
    found, votes = index_of([shuffled, *views]).shortlist(seen_again(views[0]))
    assert found[0] == 1 and votes[0] > 3 * votes[1]


def test_expected_views_are_listed_whatever_their_votes(views):
    index, frame = index_of(views), seen_again(views[0])
    found = index.shortlist(frame)[0]
    left_out = sorted(set(range(60)) - set(found))[:3]
    assert len(found) == SHORTLIST_VIEWS
    assert set(index.shortlist(frame, left_out)[0]) == {*found, *left_out}


def test_what_is_fixed_to_the_camera_gets_no_votes(views):
    frame, in_strip = seen_again(views[0]), views[1].xy[:, 1] > 256
    xy, descriptors = frame.xy.copy(), frame.descriptors.copy()
    xy[in_strip], descriptors[in_strip] = views[1].xy[in_strip], views[1].descriptors[in_strip]
    index = index_of(views)
    found, votes = index.shortlist(replace(frame, xy=xy, descriptors=descriptors))
    assert found[0] == 0 and votes[1] < votes[0] / 10
    assert index.shortlist(views[1])[0][0] == 1  # where all of the frame is still, it is the scene
