import numpy as np
import pytest

from buildrec_ros.recognition.papers.scored import (
    Scores,
    best_views,
    evidence_of,
    ordered_posteriors,
)
from buildrec_ros.recognition.posterior import Calibration


def evidence(strength, landmark_count=100):
    scores = Scores(np.arange(len(strength)), np.array(strength), np.ones(len(strength)))
    return evidence_of(scores, landmark_count)


@pytest.mark.parametrize(
    ("strength", "leads"),
    [([5, 3, 1], [2, -2, -4]), ([3, 5], [-2, 2]), ([4, 4, 1], [0, 0, -3]), ([9], [0])],
)
def test_a_lead_is_over_the_best_rival(strength, leads):
    assert evidence(strength)[:, 1].tolist() == leads


def test_the_weights_are_not_extrapolated_to_large_databases():
    assert (evidence([5, 3], 10_000) == evidence([5, 3], 100)).all()


def test_the_calibration_cannot_change_the_order():
    chances = ordered_posteriors(Calibration(np.ones(1), 0.0), np.log([[3.0], [5.0], [1.0]]))
    assert chances == pytest.approx([0.3, 0.3, 0.1])


def test_each_landmark_is_listed_once_by_its_best_view():
    assert best_views(np.array([1, 5, 3, 4]), np.array([0, 1, 0, 1])).tolist() == [1, 2]
