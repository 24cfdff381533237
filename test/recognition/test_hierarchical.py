from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import datasets
from buildrec_ros import Photo, Recognizer, Settings, Source, Status, build_database, evaluate
from buildrec_ros.simulation import DUSK, OVERCAST, Street, drive


@pytest.fixture(scope="module")
def recognizer(street_database):
    return Recognizer(street_database)


@pytest.fixture(scope="module")
def bakery(street):
    return street.render(street.view_of(street.known[0], 12, 10), OVERCAST)


def recognizer_of(photos, folder):
    unposed = [replace(photo, camera=None, map_from_camera=None) for photo in photos]
    build_database(Source(unposed), folder / "test.db")
    return Recognizer(folder / "test.db")


@pytest.mark.parametrize(
    "alter",
    [
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
        lambda image: image // 6,
        lambda image: np.uint8(image * [0.5, 0.8, 1]),
        lambda image: cv2.resize(image, (1920, 1440)),
        lambda image: cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA),
        lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((320, 240), 25, 1), (640, 480)),
    ],
    ids=["grey", "dark", "tinted", "large", "small", "rolled"],
)
def test_a_building_is_recognized_through_another_camera(recognizer, bakery, alter):
    assert recognizer.recognize(alter(bakery)).landmark.id == "bakery"


def test_the_same_frame_gives_the_same_answer(recognizer, bakery):
    first, second = (recognizer.recognize(bakery).to_json() | {"time_ms": 0} for _ in range(2))
    assert first == second


def test_matches_are_in_the_pixels_of_the_frame_and_of_the_stored_view(recognizer):
    view = recognizer.database.images[0]
    matches = recognizer.recognize(cv2.resize(view, None, fx=2, fy=2)).candidates[0].matches
    assert np.median(np.abs(matches.frame_xy / 2 - matches.view_xy)) < 1


@pytest.mark.parametrize("shape", [(480, 640, 3), (16, 16), (16, 3000)])
def test_blank_and_noisy_frames_are_unknown_with_a_reason(recognizer, shape):
    for frame in (np.zeros(shape), np.random.default_rng(0).integers(0, 256, shape)):
        result = recognizer.recognize(frame.astype(np.uint8))
        assert result.status is Status.UNKNOWN
        assert result.unknown_probability > 0.9
        assert result.reason


@pytest.mark.parametrize("landmarks", [1, 2, 6])
def test_look_alikes_are_not_accepted_however_few_the_landmarks(landmarks, tmp_path):
    street = Street(seed=11, known=6, unknown=6)
    kept = [each.id for each in street.known if each not in street.twins][:landmarks]
    views = [photo for photo in street.references().photos if photo.landmark in kept]
    recognizer = recognizer_of(views, tmp_path)
    answers = [
        (recognizer.recognize_photo(shot.photo).landmark, shot.visible)
        for shot in drive(street, step_m=6, light=DUSK)
    ]
    assert {found.id for found, _ in answers if found} == set(kept)
    assert {found for found, visible in answers if not visible} == {None}


def test_one_view_of_one_building_is_a_database(street, bakery, tmp_path):
    recognizer = recognizer_of(list(street.references().photos)[:1], tmp_path)
    assert recognizer.recognize(bakery).landmark.id == "bakery"


def test_many_copies_of_a_view_do_not_hide_it(street, bakery, tmp_path):
    view = next(iter(street.references().photos))
    recognizer = recognizer_of([replace(view, name=str(i)) for i in range(12)], tmp_path)
    assert recognizer.recognize(bakery).landmark.id == "bakery"


def test_two_landmarks_with_one_facade_are_ambiguous(street, bakery, tmp_path):
    view = list(street.references().photos)[1]  # from the front
    result = recognizer_of([view, replace(view, landmark="copy")], tmp_path).recognize(bakery)
    assert result.status is Status.AMBIGUOUS
    assert [each.posterior for each in result.candidates] == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_database_of_blank_views_knows_nothing(bakery, tmp_path):
    blank = Photo("blank", lambda: np.zeros((48, 64), np.uint8), "wall")
    assert recognizer_of([blank], tmp_path).recognize(bakery).status is Status.UNKNOWN


def test_the_gate_skips_a_frame_without_a_building(street_database):
    clouds = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (640, 480))
    result = Recognizer(street_database, Settings(building_gate=True)).recognize(clouds)
    assert "gate" in result.reason
    assert not result.candidates


def test_real_buildings_are_recognized_and_none_wrongly(shared_data, tmp_path):
    recognizer = recognizer_of(datasets.city_references(), tmp_path)
    metrics = evaluate(recognizer, Source(datasets.city_queries())).metrics
    assert metrics.top1 >= 0.96
    assert metrics.recall >= 0.9
    assert metrics.wrong_acceptances == 0
