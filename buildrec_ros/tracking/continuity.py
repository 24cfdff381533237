"""A robot whose view changes wholly, with no motion to account for it, has likely been carried."""

import math

from buildrec_ros.recognition.comparison import compare
from buildrec_ros.recognition.matching import QUICK, GroupedView
from buildrec_ros.tracking.estimation.odometry import Movement
from buildrec_ros.tracking.upright_frame import UprightFrame

STILL_MPS, STILL_RAD_PER_S = 0.03, math.radians(0.5)
SAME_MOUNTING_DEG = 0.5
# Views of two streets correlate by up to 0.2. Traffic must hide three quarters to get below this.
MIN_CORRELATION = 0.25
MIN_CONSISTENCY = 2.5  # of frames 8 m apart, 94% reach this, and of two streets 8%
WHILE_STILL = "the view has changed wholly while the wheels stood still"
AT_ONCE = "the view has nothing in common with the one before"


class Continuity:
    def __init__(self) -> None:
        self._first_still: UprightFrame | None = None
        self._last: UprightFrame | None = None
        self._has_odometry = False

    def move(self, motion: Movement) -> None:
        seconds, self._has_odometry = min(abs(motion.seconds), 1.0), bool(motion.step)
        has_turned = motion.radians > STILL_RAD_PER_S * seconds
        if not motion.step or motion.metres > STILL_MPS * seconds or has_turned:
            self._first_still = None

    def break_at(self, frame: UprightFrame, is_unexpected: bool) -> str:
        """Why the robot seems to have been carried, or "".

        Without odometry that takes matching two frames, which only an unexpected one is worth.
        """
        last, self._last = self._last, frame
        if self._changes_while_still(frame):
            return WHILE_STILL
        if self._has_odometry or not (last and is_unexpected):
            return ""
        found = compare(frame.features, GroupedView.of(last.features), QUICK)
        return AT_ONCE if found.evidence.consistency < MIN_CONSISTENCY else ""

    def _changes_while_still(self, frame: UprightFrame) -> bool:
        """Whether the view is unlike the first since the base and the camera's head stopped."""
        first, mounting = self._first_still, frame.base_from_camera
        if not first or first.base_from_camera.distance_to(mounting)[1] > SAME_MOUNTING_DEG:
            self._first_still = frame
            return False
        if is_new := first.thumbnail.correlation(frame.thumbnail) < MIN_CORRELATION:
            self._first_still = frame
        return is_new
