"""Neighbouring streets are often built alike, and may deceive for many frames in a row."""

import math

from buildrec_ros.tracking.estimation.hypothesis import TrackHypothesis

NEIGHBOURING_M = 60.0, 400.0
PROBATION_VIEWS = 10.0
ON_PROBATION = "the place has jumped to one close by, which may only look alike"


class Probation:
    """Keeps a place from `tracking` for a while, if the robot was just tracked not far from it."""

    def __init__(self) -> None:
        self._sure: TrackHypothesis | None = None
        self._views = 0.0

    def holds(self, leader: TrackHypothesis) -> bool:
        if not self._sure or self._views >= PROBATION_VIEWS:
            return False
        ends = (each.filter.map_from_base.translation[:2] for each in (self._sure, leader))
        return NEIGHBOURING_M[0] < math.dist(*ends) < NEIGHBOURING_M[1]

    def note(self, confirmed: TrackHypothesis | None, novelty: float) -> None:
        self._sure = confirmed or self._sure
        self._views = 0.0 if confirmed else self._views + novelty
