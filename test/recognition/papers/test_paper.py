from dataclasses import replace

import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import to_grey
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.papers.paper import Options, Paper


@pytest.fixture(scope="module")
def views(street):
    """One view of each of the first three landmarks."""
    return [street.render(street.view_of(building, 12, 0)) for building in street.known[:3]]


@pytest.fixture(scope="module")
def frame(street):
    return street.render(street.view_of(street.known[1], 13, 10))


def ranker(views, **options):
    method = Paper(replace(Options(), **options))
    described = [method.describe(view) for view in views]
    features, labels = Column(len(views), described.__getitem__), np.arange(len(views))
    return method.ranker(Model(features, labels, method.index(features, labels)))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"voting": True},
        {"sequential": True},
        {"selection": False},
        {"histogram": "lines"},
        {"histogram": "single"},
    ],
    ids=str,
)
def test_every_variant_accepts_the_right_building_from_a_short_list(views, frame, options):
    ranking = ranker(views, **options)(frame)
    assert ranking.hypotheses[0].label == 1
    assert ranking.hypotheses[0].posterior >= Paper.threshold
    assert len(ranking.shortlist) < 3


def test_stage_one_is_bypassed_without_colour_in_the_frame_or_the_views(views, frame):
    for ranking in (
        ranker(views)(to_grey(frame)),
        ranker([to_grey(view) for view in views], sequential=True)(frame),
        ranker(views, colour=False)(frame),
    ):
        assert sorted(ranking.shortlist) == [0, 1, 2]
        assert ranking.hypotheses[0].label == 1


def test_a_single_view_answers_for_its_building_and_for_no_other(views, frame):
    rank = ranker(views[1:2])
    assert rank(frame).hypotheses[0].posterior >= Paper.threshold
    assert rank(views[0]).hypotheses[0].posterior < Paper.threshold


def test_blank_frames_and_blank_views_match_nothing(views, frame):
    blank = np.zeros_like(frame)
    assert ranker(views[:1])(blank).reason == "the frame has too little detail"
    assert ranker([blank])(frame).hypotheses[0].posterior < 0.01


def test_a_few_matches_in_a_bare_frame_do_not_convince(views):
    bare = np.zeros_like(views[0])
    bare[220:250, 300:330] = views[0][220:250, 300:330]
    assert all(each.posterior < Paper.threshold for each in ranker(views)(bare).hypotheses)


@pytest.mark.parametrize(
    "options", [{"histogram": "rgb"}, {"max_list": 0}, {"sequential": True, "histogram": "lines"}]
)
def test_an_unusable_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Options(**options)
