"""Which views get a look. Views 0 to 2 show one landmark, 3 to 5 the next, and so on."""

import cv2
import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.recognition.cascade import describe_view
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.neighbours import Neighbours
from buildrec_ros.recognition.retrieval.shortlist import Shortlist

COUNT = 30


def neighbours(on_route=False, overlapping=False):
    labels = np.arange(COUNT) // 3
    viewpoints = np.c_[100.0 * labels, np.zeros((COUNT, 4))] if on_route else None
    random = np.random.default_rng(0)

    def view(_):
        pixels = (np.random.default_rng(0) if overlapping else random).integers(256, size=(30, 40))
        return describe_view(cv2.resize(pixels.astype(np.uint8), (320, 240)))

    return Neighbours(Model(Column(COUNT, view), labels, {}, viewpoints, np.full(COUNT, on_route)))


def shortlist(*best, rest=0.01):
    scores = np.r_[best, [rest] * (COUNT - len(best))]
    return Shortlist(np.arange(COUNT), scores, np.zeros(COUNT))


def test_the_first_looks_are_at_two_places_however_faint_the_second():
    assert shortlist(1, 0.9, 0.8).first_looks(neighbours(), ()) == [0, 3]


def test_each_expected_place_gets_a_first_look():
    assert shortlist(1).first_looks(neighbours(), [9, 10, 11, 20, 27]) == [9, 20, 27]


@pytest.mark.parametrize(("is_sure", "ranks"), [(True, []), (False, [1, 2])])
def test_a_sure_building_needs_no_more_of_its_views(is_sure, ranks):
    assert shortlist(1, 0.9, 0.8).next_looks(neighbours(), [0, 3], [0, 3], is_sure) == ranks


def test_on_a_route_the_very_view_matters():
    assert shortlist(1, 0.9, 0.8).next_looks(neighbours(True), [0, 3], [0, 3], True) == [1, 2]


def test_a_close_rival_gets_more_looks_even_if_the_answer_is_sure():
    close = shortlist(1, 1, 1, 0.9, 0.8, 0.5, 0.45)
    assert close.next_looks(neighbours(), [0, 3], [0, 3], True) == [4, 6]


@pytest.mark.parametrize(("on_route", "ranks"), [(False, []), (True, [1, 2])])
def test_views_that_do_not_stand_out_are_examined_only_on_a_route(on_route, ranks):
    flat = shortlist(1, rest=0.7)
    assert flat.next_looks(neighbours(on_route), [0, 3], [0, 3], False) == ranks


def test_named_landmarks_whose_views_overlap_are_a_route_too():
    flat = shortlist(1, rest=0.7)
    assert flat.next_looks(neighbours(overlapping=True), [0, 3], [0, 3], False) == [1, 2]
