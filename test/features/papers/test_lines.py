import numpy as np
import pytest

from buildrec_ros.features.papers.circular import circular_histogram
from buildrec_ros.features.papers.lines import detect_segments, lengths, midpoints, orientations


@pytest.mark.parametrize(("scale", "grey_level"), [(1, 200), (4, 200), (1, 20)])
def test_a_rectangle_gives_its_four_sides_at_any_size_and_in_dim_light(scale, grey_level):
    image = np.zeros((240 * scale, 320 * scale), np.uint8)
    image[50 * scale : 150 * scale, 60 * scale : 260 * scale] = grey_level
    segments = detect_segments(image)
    segments = segments[np.argsort(midpoints(segments)[:, 0] + midpoints(segments)[:, 1])]
    middles = (midpoints(segments) + 0.5) / scale
    assert np.allclose(middles, [(60, 100), (160, 50), (160, 150), (260, 100)], atol=1)
    assert np.allclose(lengths(segments) / scale, [100, 200, 200, 100], atol=4)
    assert np.allclose(np.sin(orientations(segments)), [1, 0, 0, 1], atol=0.01)


def test_a_blank_image_has_no_segments():
    assert detect_segments(np.full((100, 100, 3), 90, np.uint8)).shape == (0, 4)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [(0.125, [1, 0, 0, 0]), (0.1875, [0.75, 0.25, 0, 0]), (0, [0.5, 0, 0, 0.5])],
)
def test_a_value_is_shared_between_the_two_nearest_bins_around_the_circle(turns, expected):
    assert np.allclose(circular_histogram(np.array([turns]), 4), expected)
