"""Waiting for poses that agree before a localizer is seeded."""

import numpy as np

from buildrec_ros.localization.base import BasePose

MAX_GAP_S = 2.0
MAX_TURN_DEG_PER_S = 90.0
SIGMAS = 3.0
# Limits of the allowance for noise. The upper ones keep a pose one window bay off from passing.
NOISE_M = (0.15, 1.0)
NOISE_DEG = (2.0, 10.0)


class Agreement:
    """Compares each pose with the one before it, never with odometry."""

    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self._last: BasePose | None = None

    def add(self, pose: BasePose) -> BasePose | None:
        """The pose before this one, if the two agree."""
        last, self._last = self._last, pose
        return last if last and agree(last, pose, self._max_speed_mps) else None


def agree(earlier: BasePose, later: BasePose, max_speed_mps: float) -> bool:
    """Whether a robot no faster than this could have moved between the two."""
    gap_s = (later.stamp_ns - earlier.stamp_ns) / 1e9
    metres, degrees = earlier.map_from_base.distance_to(later.map_from_base)
    variances = np.diag(earlier.covariance + later.covariance)
    noise_m = np.clip(SIGMAS * np.sqrt(variances[:3].sum()), *NOISE_M)
    noise_deg = np.clip(SIGMAS * np.degrees(np.sqrt(variances[3:].sum())), *NOISE_DEG)
    return bool(
        0 < gap_s <= MAX_GAP_S
        and metres <= noise_m + max_speed_mps * gap_s
        and degrees <= noise_deg + MAX_TURN_DEG_PER_S * gap_s
    )
