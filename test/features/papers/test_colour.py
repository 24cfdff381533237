import numpy as np
import pytest

from buildrec_ros.features.image import to_grey
from buildrec_ros.features.papers.colour import (
    HISTOGRAMS,
    chi_squared,
    hue_histogram,
    hues,
    indexing_vector,
    pixel_groups,
)
from buildrec_ros.features.papers.vanishing import OUTLIER, Vanishing

RED, BLUE = (0, 0, 1), (1, 0, 0)
RED_BIN, BLUE_BIN = 7, 12


def stripes(upright_colour, level_colour):
    """Upright stripes on the left and level ones on the right."""
    wave = np.where(np.arange(240) // 10 % 2, 250, 60)[:, None]
    image = np.zeros((240, 320, 3), np.uint8)
    image[:, :160] = wave[:160] * upright_colour
    image[:, 160:] = (wave * level_colour)[:, None]
    return image


def groups_of(grey, *points):
    return pixel_groups(grey, Vanishing(np.array(points, float), np.zeros(0), grey.shape[::-1]))


def test_equation_2_gives_the_hues_of_the_primaries_and_none_for_grey():
    red_green_blue_greys = np.array([(0, 0, 255), (0, 255, 0), (255, 0, 0), (9,) * 3, (255,) * 3])
    assert np.allclose(hues(red_green_blue_greys), [-0.0720, -0.7761, 0.5292], atol=1e-4)


def test_a_hue_is_interpolated_between_its_two_bins():
    histogram = hue_histogram(np.full((4, 4, 3), (0, 0, 255), np.uint8), np.ones((4, 4), bool))
    assert np.allclose(histogram[6:8], [0.0757, 0.9243], atol=1e-3)
    assert histogram.sum() == pytest.approx(1)


def test_equation_4_skips_bins_that_are_empty_in_both():
    models = np.array([[0.5, 0.5, 0], [1, 0, 0], [0, 0, 1]])
    assert np.allclose(chi_squared(np.array([1.0, 0, 0]), models), [2 / 3, 0, 2])


def test_equation_3_sums_the_distances_of_the_groups():
    assert chi_squared(np.array([1, 0, 1, 0]), np.array([0.5, 0.5, 0, 1])) == pytest.approx(8 / 3)


@pytest.mark.parametrize(("tilt_deg", "expected"), [(0, 0), (28, 0), (32, OUTLIER), (90, OUTLIER)])
def test_an_edge_joins_a_direction_within_thirty_degrees(tilt_deg, expected):
    grey = np.zeros((100, 100), np.uint8)
    grey[:, 50:] = 100
    tilt = np.radians(tilt_deg)
    groups = groups_of(grey, (np.sin(tilt), np.cos(tilt), 0))
    assert (groups[:, 49:51] == expected).all()
    assert (groups[:, :49] == OUTLIER).all()


def test_the_way_to_a_near_point_differs_from_pixel_to_pixel():
    grey = np.zeros((100, 200), np.uint8)
    grey[:, 20:180] = 100
    groups = groups_of(grey, (20, -50, 1))
    assert (groups[:, 20] == 0).all()
    assert (groups[:, 180] == OUTLIER).all()


def test_patches_smaller_than_half_the_width_are_pruned():
    grey = np.zeros((100, 100), np.uint8)
    grey[10:90, 20:30] = grey[10:25, 70:80] = 100
    groups = groups_of(grey, (0, 1, 0))
    assert groups[18, 20] == 0
    assert (groups[:, 60:] == OUTLIER).all()


def test_the_localized_histogram_tells_apart_what_the_simpler_ones_cannot():
    one, swapped = stripes(RED, BLUE), stripes(BLUE, RED)
    vertical, horizontal = indexing_vector(one).reshape(2, 16)
    assert (vertical.argmax(), horizontal.argmax()) == (RED_BIN, BLUE_BIN)
    assert np.allclose([vertical.sum(), horizontal.sum()], 1)
    distance = {name: chi_squared(of(one), of(swapped)) for name, of in HISTOGRAMS.items()}
    assert distance["localized"] > 3
    assert max(distance["single"], distance["lines"]) < 0.2


@pytest.mark.parametrize("name", HISTOGRAMS)
def test_without_lines_or_colour_a_histogram_is_empty(name):
    assert not HISTOGRAMS[name](to_grey(stripes(RED, BLUE))).any()
    assert not HISTOGRAMS[name](np.full((60, 80, 3), (0, 0, 200), np.uint8)).any()
