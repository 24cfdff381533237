import cv2
import numpy as np
import pytest

from buildrec_ros.features.image import size_of
from buildrec_ros.features.papers.lines import detect_segments
from buildrec_ros.features.papers.vanishing import OUTLIER, find_vanishing_points, fit_points

SIZE = (640, 480)
VERTICAL, LEFT, RIGHT = (330, -2500), (-700, 520), (1500, 520)


def aimed_at(point, count, random, noise_px=0.2):
    starts = random.uniform((40, 20), (600, 300), (count, 2))
    steps = (point - starts) / np.linalg.norm(point - starts, axis=1, keepdims=True)
    ends = starts + steps * random.uniform(30, 60, (count, 1))
    return np.c_[starts, ends] + random.normal(0, noise_px, (count, 4))


def clutter(count, random):
    starts, angles = random.uniform(0, 480, (count, 2)), random.uniform(0, np.pi, count)
    return np.c_[starts, starts + 20 * np.c_[np.cos(angles), np.sin(angles)]]


def test_equation_1_finds_where_the_weighted_lines_meet():
    lines = np.array([[1.0, 0, -2], [0, 1, -3], [1, 0, -7]])  # x = 2, y = 3, x = 7
    points = fit_points(lines, np.array([[1.0, 1, 0], [0, 1, 1]]))
    assert np.allclose(points[:, :2] / points[:, 2:], [(2, 3), (7, 3)])


@pytest.mark.parametrize("seed", range(5))
def test_em_recovers_three_directions_and_discards_clutter(seed):
    random = np.random.default_rng(seed)
    families = [aimed_at(p, n, random) for p, n in ((VERTICAL, 90), (LEFT, 60), (RIGHT, 40))]
    found = find_vanishing_points(np.vstack([*families, clutter(40, random)]), SIZE)
    assert found.vertical == 0
    assert np.allclose(found.points[:, :2] / found.points[:, 2:], [VERTICAL, LEFT, RIGHT], rtol=0.1)
    assert np.mean(found.groups[:190] == np.repeat([0, 1, 2], [90, 60, 40])) > 0.95
    assert np.mean(found.groups[190:] == OUTLIER) > 0.7


def test_the_vertical_is_the_upright_direction_even_where_struts_outweigh_it():
    random = np.random.default_rng(0)
    struts, walls = aimed_at((1800, -2300), 90, random), aimed_at(VERTICAL, 40, random)
    found = find_vanishing_points(np.vstack([struts, walls]), SIZE)
    assert found.vertical == 1
    assert np.mean(found.groups[90:] == 1) > 0.95


def test_a_fan_with_several_histogram_peaks_merges_into_one_point():
    found = find_vanishing_points(aimed_at((320, -500), 80, np.random.default_rng(0)), SIZE)
    assert len(found.points) == 1
    assert np.allclose(found.points[0, :2] / found.points[0, 2], (320, -500), atol=10)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_too_few_lines_give_no_point(count):
    found = find_vanishing_points(aimed_at(VERTICAL, count, np.random.default_rng(0)), SIZE)
    assert (len(found.points), found.vertical) == (0, None)
    assert (found.groups == OUTLIER).all()


@pytest.mark.parametrize("roll_deg", [-35, -8, 0, 20])
def test_a_vanishing_point_follows_the_roll(street, roll_deg):
    image = street.render(street.view_of(street.known[0], 12, 0))
    centre = np.divide(size_of(image), 2)
    turn = cv2.getRotationMatrix2D(tuple(centre), -roll_deg, 1.7)
    rolled = cv2.warpAffine(image, turn, size_of(image))
    found = find_vanishing_points(detect_segments(rolled), size_of(rolled))
    x, y, w = found.points.T
    tilts = np.degrees(np.arctan((x - w * centre[0]) / (w * centre[1] - y)))
    assert np.abs(tilts - roll_deg).min() < 1.5
