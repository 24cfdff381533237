import numpy as np
import pytest

from buildrec_ros.features.sift import sift
from buildrec_ros.recognition.papers.paper_matching import Alpha, log_score, match, unit
from buildrec_ros.recognition.papers.paper_selection import most_discriminative, own_probabilities
from buildrec_ros.recognition.papers.paper_shortlist import (
    ambiguity,
    landmark_distances,
    priors,
    sequential_shortlist,
    shortlist,
)


def at_angles(*degrees):
    return np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))].astype(np.float32)


@pytest.mark.parametrize(
    ("distances", "expected"),
    [([5, 1, 2, 3, 99, 6], 0.25), ([1, 2], 0.5), ([0, 1, 1], 0), ([0, 0, 0], 1), ([3], 1)],
)
def test_equation_5_divides_the_least_distance_by_the_mean_of_the_next_four(distances, expected):
    assert ambiguity(np.array(distances, float)) == expected


@pytest.mark.parametrize(("least", "size"), [(0, 1), (0.2, 1), (0.5, 5), (0.9, 17), (1, 20)])
def test_the_list_grows_with_the_square_of_the_ambiguity(least, size):
    assert shortlist(np.r_[least, np.ones(40)], 20).tolist() == list(range(size))


def test_a_landmark_counts_by_its_nearest_view_and_one_without_colour_is_always_listed():
    models = np.array([[0, 1], [1, 0], [0, 1], [0, 0]], float)
    distances = landmark_distances(np.array([1.0, 0]), models, np.array([0, 0, 1, 2]))
    assert distances.tolist() == [0, 2, np.inf]
    assert shortlist(distances, 20).tolist() == [0, 2]


def test_sequential_indexing_refines_by_the_horizontal_group_what_the_vertical_one_kept():
    hue = np.eye(16)
    near = 0.5 * (hue[0] + hue[1])
    models = np.array([[*near, *hue[5]], [*near, *hue[2]], [*hue[9], *hue[2]], [*near, *hue[6]]])
    assert sequential_shortlist(np.r_[hue[0], hue[2]], models, np.arange(4), 20).tolist() == [1]


def test_priors_favour_the_nearer_colour_and_stay_below_one():
    assert np.allclose(priors(np.array([0.5, 1, np.inf])), np.array([2, 1, 0.25]) / 3.5)
    assert priors(np.zeros(1))[0] < 1


def test_equation_6_peaks_at_the_centre_of_a_blob():
    y, x = np.mgrid[:100, :100]
    xy, _ = sift((255 * np.exp(-((x - 40) ** 2 + (y - 55) ** 2) / 50)).astype(np.uint8))
    assert np.allclose(np.median(xy, axis=0), (40, 55), atol=0.5)


def test_equation_7_matches_a_distinct_neighbour_of_low_cosine():
    pairs = match(at_angles(0), at_angles(90, 30))
    assert pairs.view.tolist() == [1]
    assert pairs.ratio[0] == pytest.approx(np.sin(np.radians(15)) / np.sin(np.radians(45)))


def test_equation_8_matches_the_best_of_repeated_features_that_the_ratio_rejects():
    pairs = match(at_angles(0), at_angles(11, -10))
    assert pairs.view.tolist() == [1]
    assert pairs.ratio[0] > 0.9
    assert pairs.cosine[0] == pytest.approx(np.cos(np.radians(10)))


def test_a_feature_that_meets_neither_criterion_is_not_matched():
    assert not len(match(at_angles(0), at_angles(30, -32)).frame)


def test_a_feature_of_the_view_is_matched_once_at_most():
    assert match(at_angles(5, 1, -3), at_angles(0, 90)).frame.tolist() == [1]


def test_equations_9_and_10_multiply_the_chances_of_being_wrong():
    assert 1 - np.exp(-log_score(np.array([0.5, 0.2]), prior=0.25)) == pytest.approx(0.925)


def test_scores_still_rank_where_equation_10_rounds_to_one():
    assert log_score(np.full(900, 0.1), 0.1) < log_score(np.full(901, 0.1), 0.1) < np.inf


def test_a_few_good_matches_outweigh_more_poor_ones():
    alpha = Alpha.shipped()
    good = alpha(np.full(22, 0.99), np.full(22, 0.4))
    poor = alpha(np.full(25, 0.8), np.full(25, 0.78))
    assert log_score(good, 0.1) > log_score(poor, 0.1)


def test_equations_11_and_12_weigh_neighbours_by_distance_within_the_radius():
    sigma_deg = np.degrees(2 * np.arcsin(0.05))  # a chord of 0.1
    descriptors = at_angles(0, 0, sigma_deg, 90)
    shares = own_probabilities(descriptors, np.array([0, 0, 1, 1]), radius=0.3)
    weight = np.exp(-0.5)
    assert np.allclose(shares, [2 / (2 + weight)] * 2 + [1 / (1 + 2 * weight), 1], atol=1e-4)


def test_a_feature_that_every_landmark_has_is_dropped_among_thousands():
    descriptors = np.random.default_rng(0).integers(0, 255, (50, 60, 128))
    descriptors[:, 7] = descriptors[0, 7]
    shares = own_probabilities(np.vstack(descriptors), np.arange(50).repeat(60)).reshape(50, 60)
    assert np.allclose(shares[:, 7], 1 / 50, atol=1e-4)
    assert set(most_discriminative(shares[3])) == set(range(60)) - {7}


def test_at_most_the_best_500_features_are_kept():
    assert set(most_discriminative(np.linspace(0.1, 1, 700))) == set(range(200, 700))


def test_alpha_is_learned_as_the_share_of_wrong_matches_past_each_threshold():
    cosine, ratio = np.repeat([0.971, 0.9999], [100, 99]), np.ones(199)
    is_right = np.r_[np.arange(100) < 10, np.arange(99) < 90]
    alpha = Alpha.learn(cosine, ratio, is_right)
    assert np.allclose(alpha(np.array([0.9, 0.970001, 0.99]), np.ones(3)), [1, 0.5, 0.1], atol=1e-3)


def test_the_curves_for_equation_13_are_probabilities_that_fall_with_quality():
    alpha, steps = Alpha.shipped(), np.linspace(0, 1, 50)
    for curve in alpha(0.971 + 0.029 * steps, np.ones(50)), alpha(steps * 0, 0.79 * (1 - steps)):
        assert 0 < curve[-1] < curve[0] / 5 < 0.2
        assert (np.diff(curve) <= 0).all()


def test_descriptors_are_scaled_to_unit_length():
    assert np.allclose(unit(np.array([[3, 4], [0, 0]], np.uint8)), [[0.6, 0.8], [0, 0]])
