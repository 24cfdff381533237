"""What belongs to the camera neither names a place nor hides one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks import datasets
from benchmarks.robustness import with_body, with_clock
from buildrec_ros import Photo, Recognizer
from buildrec_ros.features.local import frame_features
from buildrec_ros.recognition.comparison import compare
from buildrec_ros.recognition.fixed import painted_over
from buildrec_ros.recognition.matching import QUICK, GroupedView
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


def test_a_strip_is_not_the_scene_beside_two_small_and_different_things(street):
    def alone(seed):
        image = np.full((480, 640, 3), 150, np.uint8)
        image[60:140, 230:410] = texture(seed, 80, 180)
        image[-170:] = street.render(street.view_of(street.known[2], 9, 0))[100:270]
        return image

    assert not recognizer_of(alone(1)).recognize(alone(2)).landmark


def texture(seed, height, width):
    coarse = np.random.default_rng(seed).integers(256, size=(height // 8, width // 8, 3))
    return cv2.resize(coarse.astype(np.uint8), (width, height))


@pytest.mark.parametrize("row", [0.06, 0.97])
def test_a_faint_watermark_that_grows_with_the_width_is_fixed_to_the_camera(row):
    def marked(seed, width):
        image = np.full((480, width, 3), 90, np.uint8)
        image[200:280, 200:400] = texture(seed, 80, 200)
        y = round(row * width + round(row) * (480 - width))
        cv2.putText(image, "Dash 42", (width // 50, y), 0, width / 640, (130,) * 3, width // 320)
        return frame_features(image)

    found = compare(marked(1, 640), GroupedView.of(marked(2, 960)), QUICK)
    rows = slice(-6, None) if round(row) else slice(6)
    assert found.fixed[rows, 5:20].mean() > 0.8
    assert found.fixed.mean() < 0.1


def test_a_painted_region_takes_no_features_and_the_rest_stays():
    image, region = texture(0, 480, 640), np.zeros((96, 128), np.uint8)
    region[62:] = 1
    painted = painted_over(image, region)
    assert np.array_equal(painted[:290], image[:290])
    before, after = (np.mean(frame_features(x).shares[:, 1] > 0.7) for x in (image, painted))
    assert before > 0.03 and after < before / 3
