"""The cascade, given its shortlist."""

from dataclasses import replace

import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.features.local import frame_features
from buildrec_ros.recognition.cascade import Cascade, describe_view
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.odds import Odds
from buildrec_ros.recognition.retrieval.shortlist import ROUTE_LIMITS, USUAL_LIMITS, Shortlist
from buildrec_ros.simulation import OVERCAST


@pytest.fixture(scope="module")
def views(street):
    """The bakery from two sides, then three other buildings."""
    spots = [(street.known[0], 0), (street.known[0], 15), *((each, 0) for each in street.unknown)]
    return [describe_view(street.render(street.view_of(each, 14, turn))) for each, turn in spots]


@pytest.fixture(scope="module")
def frame(street):
    return street.render(street.view_of(street.known[0], 12, 8), OVERCAST)


def ranked(views, frame, order, expected=(), **facts):
    features = Column(len(views), views.__getitem__)
    model = replace(Model(features, np.arange(len(views)), {}), **facts)
    shortlist = Shortlist(np.array(order), np.ones(len(order)), np.zeros(len(order)))
    cascade = Cascade(
        model,
        lambda *_: (frame_features(frame), shortlist),
        Odds.shipped("hierarchical"),
    )
    return cascade(frame, expected).hypotheses


def along_a_road(*metres):
    viewpoints = np.c_[metres, np.zeros((len(metres), 4))]
    return {"viewpoints": viewpoints, "in_stretch": np.ones(len(metres), bool)}


def test_the_right_view_wins_from_the_end_of_the_shortlist(views, frame):
    best, *others = ranked(views, frame, [2, 3, 4, 0])
    assert best.view == 0 and best.posterior > 0.9
    assert not any(each.verified for each in others)


def test_no_more_places_are_examined_than_allowed_but_for_those_expected(views, frame):
    many, road = [*views[2:5] * 4, views[0]], along_a_road(*range(0, 1300, 100))
    assert len(ranked(many, frame, range(13), **road)) == ROUTE_LIMITS[0]
    assert len(ranked(many, frame, range(13))) <= USUAL_LIMITS[0]
    assert ranked(many, frame, range(13), expected=[12], **road)[0].view == 12


def test_neighbouring_stretches_support_each_other(views, frame):
    found = ranked(views, frame, range(5), **along_a_road(0, 10, 200, 300, 400))
    assert found[0].view in (0, 1) and found[0].posterior > 0.99


@pytest.mark.parametrize("facts", [{}, along_a_road(0, 100, 200, 300, 400)], ids=["named", "far"])
def test_twins_with_two_names_or_far_apart_are_rivals(views, frame, facts):
    found = ranked([views[0], views[0], *views[2:]], frame, range(5), **facts)
    assert [each.posterior for each in found[:2]] == pytest.approx([0.5, 0.5], abs=0.02)


def test_of_a_stretchs_views_the_one_at_the_frames_distance_is_given(street):
    spots = [street.view_of(street.known[0], metres, 0) for metres in (22, 16, 11)]
    views = [describe_view(street.render(spot)) for spot in spots]
    frame = street.render(street.view_of(street.known[0], 11.5, 3), OVERCAST)
    assert ranked(views, frame, range(3), **along_a_road(0, 6, 11))[0].view == 2


def test_a_view_at_the_frames_distance_beats_one_further_back_that_matches_better(street):
    behind, beside, spot = (
        street.view_of(street.known[0], *each) for each in ((16, 0), (11, 10), (11, 0))
    )
    views = [describe_view(street.render(each)) for each in (behind, beside)]
    frame = street.render(spot, OVERCAST)
    assert ranked(views, frame, range(2), **along_a_road(0, 4))[0].view == 1
