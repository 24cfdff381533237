"""Two poses agree if the tracker takes them for the same account of the robot."""

import numpy as np

from buildrec_ros.localization.base import BasePose
from buildrec_ros.tracking.estimation.hypothesis import TrackHypothesis
from buildrec_ros.tracking.tracker import Tracker

MAX_GAP_S = 2.0
MAX_TURN_DEG_PER_S = 90.0
SIGMAS = 3.0
# Limits of the allowance for noise. The upper ones keep a pose one window bay off from passing.
NOISE_M = (0.15, 1.0)
NOISE_DEG = (2.0, 10.0)


class Agreement:
    """Where no odometry ties two poses together, they must also keep to the robot's top speed."""

    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self._last: tuple[TrackHypothesis | None, BasePose] | None = None

    def since_ns(self, tracker: Tracker) -> int | None:
        """The stamp of the pose before the last frame's, if both have confirmed one hypothesis."""
        if not (pose := tracker.measured):
            return None
        last, self._last = self._last, (tracker.confirmed, pose)
        if not (last and tracker.confirmed and last[0] is tracker.confirmed):
            return None
        is_recent = 0 < pose.stamp_ns - last[1].stamp_ns <= MAX_GAP_S * 1e9
        is_possible = tracker.motion.step or agree(last[1], pose, self._max_speed_mps)
        return last[1].stamp_ns if is_recent and is_possible else None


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
