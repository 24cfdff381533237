"""Waiting for poses that agree before a localizer is seeded."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform

MAX_GAP_S = 2.0
MAX_TURN_DEG_PER_S = 90.0
SIGMAS = 3.0
# Limits of the allowance for noise. The upper ones keep a pose one window bay off from passing.
NOISE_M = (0.15, 1.0)
NOISE_DEG = (2.0, 10.0)
MEMORY = 64


@dataclass(frozen=True, eq=False)
class Fix:
    """The base's pose at a frame's stamp. `covariance` is 6 x 6, as in ROS."""

    stamp_ns: int
    map_from_base: Transform
    covariance: Array


class Agreement:
    """Compares the fixes of one request with each other, never with odometry or an older pose.

    Two fixes agree if a robot no faster than `max_speed_mps` could have moved between them.
    """

    def __init__(self, needed: int = 2, max_speed_mps: float = 2.0) -> None:
        self._needed, self._max_speed_mps = needed, max_speed_mps
        self._fixes: deque[Fix] = deque(maxlen=MEMORY)

    @property
    def count(self) -> int:
        """How many fixes in a row agree, the newest included."""
        return len(self._fixes)

    def add(self, fix: Fix) -> bool:
        """Whether this fix may seed: it ends a row of `needed` that agree.

        A fix that disagrees starts a new row. The same frame twice counts once.
        """
        if self._fixes and fix.stamp_ns == self._fixes[-1].stamp_ns:
            self._fixes.pop()
        if self._fixes and not self._agree(self._fixes[-1], fix):
            self._fixes.clear()
        self._fixes.append(fix)
        return self.count >= self._needed

    def _agree(self, earlier: Fix, later: Fix) -> bool:
        gap_s = (later.stamp_ns - earlier.stamp_ns) / 1e9
        metres, degrees = earlier.map_from_base.distance_to(later.map_from_base)
        variances = np.diag(earlier.covariance + later.covariance)
        noise_m = np.clip(SIGMAS * np.sqrt(variances[:3].sum()), *NOISE_M)
        noise_deg = np.clip(SIGMAS * np.degrees(np.sqrt(variances[3:].sum())), *NOISE_DEG)
        return bool(
            0 < gap_s <= MAX_GAP_S
            and metres <= noise_m + self._max_speed_mps * gap_s
            and degrees <= noise_deg + MAX_TURN_DEG_PER_S * gap_s
        )
