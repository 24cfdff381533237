"""Neighbouring streets are often built alike, and may deceive for many frames in a row."""

import math
from collections.abc import Sequence

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.hypothesis import TrackHypothesis
from buildrec_ros.tracking.estimation.observations import Observation

NEIGHBOURING_M = 60.0, 400.0
PROBATION_VIEWS = 10.0
LIKE_ODDS = 9.0
ON_PROBATION = "the frames also show a place close by, which looks alike"


class Probation:
    """Doubts every place for a while, once the frames have shown two that lie close by."""

    def __init__(self) -> None:
        self._sure: TrackHypothesis | None = None
        self._since_sure = self._since_rival = math.inf  # in views

    def age(self, views: float) -> None:
        self._since_sure += views
        self._since_rival += views

    def see(self, seen: Sequence[Observation], expected: TrackHypothesis) -> None:
        likely = [each for each in seen if min(each.odds, expected.odds) >= LIKE_ODDS]
        is_elsewhere = likely and not any(map(expected.ratio, likely))
        if is_elsewhere and _are_neighbours(expected, likely[0].map_from_base):
            self._since_rival = 0.0

    def confirm(self, leader: TrackHypothesis) -> None:
        self._sure, self._since_sure = leader, 0.0

    def holds(self, leader: TrackHypothesis) -> bool:
        sure = self._sure if self._since_sure < PROBATION_VIEWS else None
        has_jumped = sure is not None and _are_neighbours(sure, leader.filter.map_from_base)
        return has_jumped or self._since_rival < PROBATION_VIEWS


def _are_neighbours(each: TrackHypothesis, base: Transform) -> bool:
    metres = math.dist(each.filter.map_from_base.translation[:2], base.translation[:2])
    return NEIGHBOURING_M[0] < metres < NEIGHBOURING_M[1]
