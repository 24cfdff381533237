"""Waiting for poses that agree before a localizer is seeded."""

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

    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self._last: Fix | None = None

    def add(self, fix: Fix) -> bool:
        """Whether this fix may seed: it agrees with the one before, of an earlier frame."""
        last, self._last = self._last, fix
        return last is not None and self._agree(last, fix)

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
