"""What belongs to the camera neither names a place nor hides one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.robustness import with_body, with_clock
from buildrec_ros import Photo, Recognizer
from buildrec_ros.simulation import OVERCAST


def recognizer_of(image):
    return Recognizer(datasets.database_of([Photo("view", lambda: image, "home")]))


@pytest.fixture(scope="module")
def with_strip(street):
    strip = street.render(street.view_of(street.known[2], 9, 0))[100:260]
    return lambda image: np.vstack([image[:-160], strip])


def test_a_strip_does_not_name_a_stranger_nor_hide_the_landmark(street, with_strip):
    home, stranger = street.known[0], street.unknown[0]
    recognizer = recognizer_of(with_strip(street.render(street.view_of(home, 14, 0))))
    known, unknown = (
        recognizer.recognize(with_strip(street.render(street.view_of(each, 12, 15), OVERCAST)))
        for each in (home, stranger)
    )
    assert known.landmark and not unknown.landmark
    fixed = known.candidates[0].matches.fixed
    assert fixed[-len(fixed) // 3 :].mean() > 0.5 and not fixed[: len(fixed) // 2].any()
    assert not recognizer.recognize(with_strip(np.full((480, 640, 3), 20, np.uint8))).landmark


def test_a_frame_from_the_very_spot_of_the_view_is_the_scene(street, with_strip):
    spot = street.view_of(street.known[0], 14, 0)
    recognizer = recognizer_of(with_strip(street.render(spot)))
    assert recognizer.recognize(with_strip(street.render(spot, OVERCAST))).landmark


def cropped_body(image, number):
    """Keeps its size in pixels, whatever the photograph's."""
    body = cv2.resize(datasets.gate_photos()[0][3].load(), (640, 480))
    return np.vstack([image[: -len(image) // 3], body[: -(-len(image) // 3), : image.shape[1]]])


@pytest.mark.parametrize("alter", [with_body, cropped_body, with_clock])
def test_one_real_view_accepts_no_stranger(shared_data, alter):
    view = datasets.city_references()[0]
    recognizer = recognizer_of(alter(view.load(), 0))
    strangers = [q for q in datasets.city_queries()[::12] if q.landmark != view.landmark]
    asked = [replace(q, load=lambda q=q, n=n: alter(q.load(), n)) for n, q in enumerate(strangers)]
    assert not [query.name for query in asked if recognizer.recognize_photo(query).landmark]
