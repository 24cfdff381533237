import numpy as np
import pytest

from buildrec_ros.recognition.comparison import Evidence
from buildrec_ros.recognition.odds import VERIFIED_LOG_ODDS, Odds, in_context, shares

STRONG = Evidence(consistency=4.5, margin=4.5, edges=0.5, summary=0.6)
CHANCE = Evidence(consistency=1.4, margin=0.7, summary=0.25)
LOOK_ALIKE = Evidence(consistency=3.2, margin=2.5, edges=0.3, similarity=0.13, summary=0.4)


@pytest.fixture(params=["hierarchical", "learned"])
def odds(request):
    return Odds.shipped(request.param)


def weighed(views, rivals):
    similarity = min(each.similarity for each in views + rivals)
    return in_context(views[0]._replace(similarity=similarity), views[1:], rivals)


@pytest.mark.parametrize("rivals", [0, 4])
def test_strong_evidence_is_verified_and_chance_is_not(odds, rivals):
    assert odds.log_odds(weighed([STRONG], [CHANCE] * rivals)) > VERIFIED_LOG_ODDS
    assert odds.log_odds(weighed([CHANCE], [CHANCE] * rivals)) < -VERIFIED_LOG_ODDS


def test_evidence_counts_for_less_among_look_alikes(odds):
    varied, alike = (weighed([LOOK_ALIKE], [each] * 4) for each in (CHANCE, LOOK_ALIKE))
    assert odds.log_odds(alike) < min(0, odds.log_odds(varied) - 3)


def test_a_second_view_of_the_place_adds_support(odds):
    alone, supported = (weighed([LOOK_ALIKE] * count, [CHANCE] * 4) for count in (1, 2))
    assert odds.log_odds(supported) > odds.log_odds(alone)


def test_one_rival_is_enough_to_judge_by():
    assert [bool(weighed([STRONG], [CHANCE] * n).has_rivals) for n in (0, 1)] == [False, True]


@pytest.mark.parametrize("seed", range(5))
def test_posteriors_keep_their_order_and_leave_room_for_unknown(seed):
    log_odds = np.sort(np.random.default_rng(seed).normal(0, 5, 6))
    assert (np.diff(shares(log_odds)) > 0).all()
    assert 1 - shares(log_odds).sum() == pytest.approx(1 / (1 + np.exp(log_odds).sum()))
