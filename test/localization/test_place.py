"""Answers in latitude and longitude, from geotagged photographs with no calibration."""

import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.streets_data import RIGHT_M, WRONG_M, streets
from buildrec_ros import Recognizer, Status
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.simulation import OVERCAST

BAKERY = Geotag(51.5, -0.1, heading=90.0)


@pytest.fixture(scope="module")
def view(street):
    return replace(next(iter(street.references().photos)), camera=None, map_from_camera=None)


@pytest.fixture(scope="module")
def frame(street):
    return street.render(street.view_of(street.known[0], 12, 10), OVERCAST)


def answer(frame, *views):
    return Recognizer(datasets.database_of(views)).recognize(frame)


def test_the_place_is_that_of_the_view(view, frame):
    place = answer(frame, replace(view, geotag=BAKERY)).to_json()["place"]
    assert (place["latitude"], place["longitude"]) == pytest.approx((51.5, -0.1), abs=1e-7)
    assert place["heading"] == pytest.approx(90) and place["probability"] > 0.9
    assert 5 < place["error_m"] < 20


def test_without_a_position_or_a_match_there_is_no_place(view, frame):
    assert answer(frame, view).place is None
    assert answer(np.zeros_like(frame), replace(view, geotag=BAKERY)).place is None


def test_two_names_at_one_spot_are_ambiguous_and_still_a_place(view, frame):
    result = answer(frame, *(replace(view, landmark=name, geotag=BAKERY) for name in "ab"))
    assert result.status is Status.AMBIGUOUS and result.place.probability > 0.9


def test_one_name_at_two_spots_is_recognized_and_no_place(view, frame):
    twin = replace(view, name="twin", geotag=replace(BAKERY, latitude=51.51))
    result = answer(frame, replace(view, geotag=BAKERY), twin)
    assert result.landmark and result.place is None and len(result.places) == 2


def test_the_place_follows_the_pose(street, street_database, frame):
    result = Recognizer(street_database).recognize(frame, street.camera)
    assert result.place.position.tolist() == result.pose.map_from_camera.translation.tolist()
    assert result.place.error_m < 0.1 and result.place.latitude is None


def test_real_streets_are_placed_on_other_days_and_none_far_off(shared_data):
    data = streets()
    in_district = np.flatnonzero(data.district == 31)  # held out
    views, queries = np.split(in_district, [np.searchsorted(in_district, data.references)])
    recognizer = Recognizer(data.database(views, "hierarchical"))
    places = {i: recognizer.recognize(data.image(i)).place for i in queries[::4]}
    errors = [math.dist(data.xy[views[p.view]], data.xy[i]) for i, p in places.items() if p]
    assert sum(error < RIGHT_M for error in errors) > 0.5 * len(places)
    assert max(errors) < WRONG_M
    elsewhere = np.flatnonzero(data.district != 31)[::100]
    assert not [i for i in elsewhere if recognizer.recognize(data.image(i)).place]


def test_a_real_walk_in_named_pieces_is_named(shared_data):
    views = datasets.walk_photos("day_right")[:40]
    pieces = [replace(photo, landmark=str(i // 5)) for i, photo in enumerate(views)]
    recognizer = Recognizer(datasets.database_of(pieces))
    results = map(recognizer.recognize_photo, datasets.walk_photos("day_left")[:40:2])
    offsets = [r.candidates[0].view - 2 * i for i, r in enumerate(results) if r.landmark]
    assert len(offsets) >= 16 and max(map(abs, offsets)) <= 5
