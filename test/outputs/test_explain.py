from dataclasses import replace

import cv2
import numpy as np
import pytest

from buildrec_ros.database.facts import Landmark
from buildrec_ros.outputs import explain as drawing
from buildrec_ros.outputs.canvas import Box, Canvas
from buildrec_ros.outputs.explain import explain
from buildrec_ros.recognition.method import Matches
from buildrec_ros.recognizer import Recognizer


@pytest.fixture(scope="module")
def recognizer(street_database):
    return Recognizer(street_database)


@pytest.fixture(scope="module")
def frame(street):
    return street.render(street.view_of(street.known[0], 13, 15))


def pixels_of(colour, picture, box):
    inside = picture[box.y : box.y + box.height, box.x : box.x + box.width]
    return int(np.sum(np.abs(inside.astype(int) - colour).max(2) < 30))


def test_lines_groups_candidates_and_matches_are_drawn(recognizer, frame):
    before = frame.copy()
    picture = explain(frame, recognizer.recognize(frame), recognizer.database)
    for box in (drawing.LINES, drawing.GROUPS):
        assert pixels_of(drawing.VERTICAL_COLOUR, picture, box) > 500
        assert pixels_of(drawing.OTHER_COLOURS[0], picture, box) > 500
    assert pixels_of(drawing.GREEN, picture, drawing.CANDIDATES) > 3000
    assert pixels_of(drawing.GREEN, picture, Box(560, 120, 40, 400)) > 40  # between the two images
    assert np.array_equal(frame, before)


def test_a_match_is_drawn_on_its_pixel_in_a_frame_of_any_size(recognizer, frame):
    result = recognizer.recognize(frame)
    matches = Matches(np.array([[1500.0, 200.0]]), np.array([[100.0, 100.0]]))
    result = replace(result, candidates=(replace(result.candidates[0], matches=matches),))
    large = cv2.circle(np.zeros((1080, 1920), np.uint8), (1500, 200), 40, 255, -1)
    x, y, width, _ = drawing.FRAME
    panel = explain(large, result, recognizer.database)[y : y + 300, x : x + width].astype(int)
    marked = np.argwhere((panel[..., 1] - panel[..., 2] > 50) & (panel[..., 1] > 150))
    assert marked[marked[:, 1].argmin()] == pytest.approx((61, 454), abs=3)


@pytest.mark.parametrize(
    "shape", [(480, 640), (16, 16, 3), (16, 3000, 3), (3000, 16), (4, 4), (0,)]
)
def test_a_blank_odd_or_bad_frame_still_gets_its_reason_drawn(recognizer, shape):
    image = np.full(shape, 128, np.uint8)
    picture = explain(image, recognizer.recognize(image), recognizer.database)
    assert picture.shape == (*drawing.SIZE[::-1], 3)
    assert pixels_of((240, 240, 240), picture, Box(0, 44, 1200, 20)) > 100


def test_names_with_accents_are_drawn_as_they_are(recognizer, frame):
    result = recognizer.recognize(frame)

    def named(name):
        best = replace(result.candidates[0], landmark=Landmark(name))
        return explain(frame, replace(result, candidates=(best,)), recognizer.database)

    assert not np.array_equal(named("Café"), named("Cafè"))


def test_long_text_stays_on_its_line_and_within_its_width():
    canvas = Canvas(300, 60)
    canvas.text("W\n" * 5000, 0, 0, 100)
    rows, columns = np.nonzero(canvas.finish().min(2) > 100)
    assert 80 < columns.max() <= 100
    assert rows.max() < 20
