import numpy as np
import pytest

from buildrec_ros.database.container import Column
from buildrec_ros.features.vectors import unit
from buildrec_ros.recognition.retrieval.summaries import (
    SummaryIndex,
    build_summary_index,
    mend_summary_index,
    stored,
)

PLACES = unit(np.random.default_rng(0).standard_normal((61, 4096), np.float32))
SNOW, PLACES = PLACES[0], PLACES[1:]


def column(summaries):
    return Column(len(summaries), lambda view: {"summary": stored(unit(summaries[view]))})


def similarities(views, frame):
    return SummaryIndex(build_summary_index(column(views))).similarities(unit(frame))


def test_weather_that_many_views_share_does_not_outweigh_the_place():
    views, frame = PLACES.copy(), PLACES[50] + 2 * SNOW
    views[:40] += 2 * SNOW
    assert (unit(views) @ frame).argmax() < 40
    assert similarities(views, frame).argmax() == 50


def test_a_view_is_found_by_what_its_like_neighbour_shows_and_an_unlike_one_is_not():
    views = PLACES[:20].copy()
    views[[5, 6]] += PLACES[30]
    found = similarities(views, PLACES[5])
    assert found.argmax() == 5
    assert found[6] > 0.05 > abs(found[4])


def test_a_single_view_is_compared_as_it_is():
    assert similarities(PLACES[:1], PLACES[0] + PLACES[1]) == pytest.approx([0.707], abs=0.02)


@pytest.mark.parametrize("added", [[], [55, 56]])
def test_a_mended_index_finds_the_kept_and_the_added_views(added):
    views = PLACES + SNOW
    moved_to = np.r_[-1, np.arange(49)]
    now = views[[*range(1, 50), *added]]
    index = mend_summary_index(build_summary_index(column(views[:50])), column(now), moved_to)
    found = [SummaryIndex(index).similarities(unit(each)).argmax() for each in now]
    assert found == list(range(len(now)))
