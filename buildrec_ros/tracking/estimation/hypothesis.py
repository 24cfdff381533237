"""One account of where the robot is, and how an observation bears on it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.kalman import PLANAR, POSE, PoseFilter
from buildrec_ros.tracking.estimation.observations import POSE_ODDS, Kind, Observation

POSE_GATE_CHI2 = 100.0  # wide, since a pose that misses it costs a search
# A pose that the motion explains less well may be that of a twin, after a kidnapping.
PLAIN_CHI2 = 40.0
PLACE_GATE_CHI2 = 16.0
SAME_CHI2 = 4.0
FIRST_GAIN = 2.5  # of a likeness that was expected by a hypothesis with no odds of its own yet
CLOSE_M, CLOSE_DEG = 40.0, 60.0
# Beyond the map's edge, a pose that is rougher than this and than the estimate is often far off.
ROUGH_M, ROUGHER = 0.08, 1.3
COARSER = 2.0  # than this, a place does not correct a hypothesis that poses have given


class Association(NamedTuple):
    """The observation that supports a hypothesis best, and its likelihood ratio."""

    seen: Observation | None
    ratio: float

    @property
    def is_plain(self) -> bool:
        """Whether it would speak for this place even if it had not been expected."""
        return bool(self.seen and min(self.ratio, self.seen.odds) >= 1)


@dataclass(eq=False)
class TrackHypothesis:
    """`weight` is its probability, and `earlier` was that before the present view.

    `odds` are what its own frames have given it, whatever its rivals and kidnappings may take.
    `plain_views` counts the views that spoke for it by themselves, however faintly.
    `view` and `landmark` are what it last saw, which a hint has yet to do. It is `found` once it
    has been sure, and `settled` once a search of the whole map has left no doubt.
    """

    kind: Kind
    filter: PoseFilter
    weight: float
    view: int | None = None
    landmark: str = ""
    map_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))
    odds: float = 1.0
    plain_views: float = 0.0
    earlier: float = 0.0
    coasted_m: float = 0.0
    found: bool = False
    settled: bool = False

    @classmethod
    def born(
        cls, seen: Observation, weight: float, odds: float, like: TrackHypothesis | None
    ) -> TrackHypothesis:
        filter = PoseFilter.at(seen.map_from_base, seen.covariance, like.filter if like else None)
        return cls(seen.kind, filter, weight, seen.view, seen.landmark, seen.map_covariance, odds)

    def best_of(self, observations: Iterable[Observation]) -> Association:
        matches = (Association(seen, self.ratio(seen)) for seen in observations)
        return max(matches, key=lambda match: match.ratio, default=Association(None, 0.0))

    def ratio(self, seen: Observation) -> float:
        """How much likelier the observation is here than if the robot were lost; 0 if elsewhere."""
        if seen.kind is Kind.LANDMARK:
            return seen.odds * (seen.landmark == self.landmark)
        if self.outranks(seen):
            return seen.odds * seen.explains(self.filter.map_from_base)
        if self.kind is seen.kind is Kind.POSE:
            return seen.odds * (self.chi2(seen) < POSE_GATE_CHI2)
        chi2 = self.filter.chi2(seen.map_from_base, seen.covariance, PLANAR)
        if chi2 > PLACE_GATE_CHI2:
            return 0.0
        if seen.kind is Kind.POSE:
            return seen.odds
        variance = seen.covariance[0, 0] + seen.covariance[1, 1]
        sharpness = variance / (variance + self.filter.error_m**2)
        return float(self.gain(seen) * seen.odds * sharpness * math.exp(-chi2 / 4))

    def gain(self, seen: Observation) -> float:
        """The likeness that began a hypothesis tends to last, so at first it confirms little."""
        return seen.gain if self.is_hint else min(seen.gain, FIRST_GAIN * max(self.odds, 1))

    def weigh(self, ratio: float, share: float = 1.0, gain: float = 1.0) -> None:
        """Streets that look alike go on doing so, and so being expected does not add to `odds`."""
        self.weight *= ratio**share
        own = max(ratio / gain, 1) if ratio > 1 else ratio
        self.odds = min(self.odds * own**share, POSE_ODDS)

    def chi2(self, seen: Observation) -> float:
        return self.filter.chi2(seen.map_from_base, seen.covariance)

    def outranks(self, seen: Observation) -> bool:
        """Whether the observation is too rough to correct it, or to refute it from close by."""
        error_m = math.sqrt(seen.covariance[0, 0] + seen.covariance[1, 1])
        if seen.kind is Kind.PLACE:
            return self.kind is Kind.POSE and error_m > COARSER * self.filter.error_m
        is_rough = error_m > max(ROUGH_M, ROUGHER * self.filter.error_m)
        return self.kind is Kind.POSE and seen.is_extrapolated and is_rough

    def correct(self, seen: Observation, novelty: float) -> None:
        self.view, self.landmark = seen.view, seen.landmark
        if self.outranks(seen) or seen.kind is Kind.LANDMARK:
            return
        if seen.kind is Kind.POSE and self.kind is not Kind.POSE:
            self.filter = PoseFilter.at(seen.map_from_base, seen.covariance, self.filter)
        elif share := 1.0 if seen.kind is Kind.POSE else novelty:
            self.filter = self.filter.corrected(seen.map_from_base, seen.covariance, share)
        self.kind, self.map_covariance = seen.kind, seen.map_covariance

    def is_same(self, other: TrackHypothesis) -> bool:
        if self.kind is Kind.LANDMARK:
            return self.landmark == other.landmark
        pose, covariance = other.filter.map_from_base, other.filter.covariance[POSE, POSE]
        return self.filter.chi2(pose, covariance, PLANAR) < SAME_CHI2

    def is_close(self, other: TrackHypothesis) -> bool:
        """Whether the other is this one, or a coarse account of about the same place."""
        if other is self or other.is_hint or other.kind is not Kind.PLACE:
            return other is self
        metres, degrees = self.filter.map_from_base.distance_to(other.filter.map_from_base)
        return metres < CLOSE_M and degrees < CLOSE_DEG

    @property
    def is_hint(self) -> bool:
        return self.view is None

    def camera(self, base_from_camera: Transform) -> Transform:
        return self.filter.map_from_base @ base_from_camera
