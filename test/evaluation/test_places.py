from functools import partial

import numpy as np
import pytest
from bag_support import EARTH
from photo_support import picture

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.evaluation.gallery import Gallery
from buildrec_ros.evaluation.metrics import measure
from buildrec_ros.evaluation.report import render_report
from buildrec_ros.evaluation.run import Evaluation
from buildrec_ros.evaluation.trials import Judge, Outcome, Tolerance
from buildrec_ros.localization.result import Candidate, Place, Recognition, Status
from buildrec_ros.mapping.editing import build_database

EAST_M = [0, 60, 500]


def photo(east_m, yaw_deg=0, landmark=None):
    geotag = EARTH.geotag_of((east_m, 0, 0), np.radians(yaw_deg))
    return Photo(str(east_m), partial(picture, abs(east_m)), landmark, geotag=geotag)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("places") / "a.db"
    build_database(Source([photo(m, 0, f"at_{m}") for m in EAST_M]), path, "mean-color")
    return Database(path)


def trial(database, query, view, is_sure=True):
    posterior = 0.99 if is_sure else 0.5
    place = Place(database.viewpoints[view, :3], 0.0, 8.0, posterior, 5.0, view)
    answer = Recognition(
        Status.RECOGNIZED if is_sure else Status.UNKNOWN,
        (Candidate(database.landmarks[view], posterior, view, "view"),),
        place=place if is_sure else None,
    )
    return Judge(database, Tolerance(), use_poses=False)(query, answer)


@pytest.mark.parametrize(
    ("view", "outcome"), [(0, Outcome.RIGHT), (1, Outcome.NEARBY), (2, Outcome.WRONG_LANDMARK)]
)
def test_a_geotag_judges_a_name_by_distance(database, view, outcome):
    assert trial(database, photo(10), view).outcome is outcome


def test_the_right_name_at_a_far_place_is_a_wrong_place(database):
    assert trial(database, photo(-200, 0, "at_0"), 0).outcome is Outcome.WRONG_PLACE


def test_shares_are_of_the_mapped_frames_and_wrong_places_count_among_all(database):
    mapped = [(photo(24, 39), 0), (photo(0), 0, False), (photo(0), 1), (photo(0), 2, False)]
    unmapped = [(photo(-26), 0), (photo(0, 41), 0), (photo(-900), 0)]
    trials = [trial(database, *each) for each in mapped + unmapped]
    metrics = measure(trials, 0.9)
    place = metrics.place
    assert (place.mapped, place.unmapped, place.first, place.placed) == (4, 3, 0.5, 0.25)
    assert (place.published, place.wrong, metrics.wrong_acceptances, metrics.pose) == (
        5,
        1,
        1,
        None,
    )
    page = render_report(Evaluation(metrics, trials, Tolerance()), Gallery(database), database, "")
    assert "1 wrong place" in page and "placed within 25 m" in page and "Trajectory" in page
