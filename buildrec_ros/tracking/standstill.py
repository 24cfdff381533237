"""A robot whose view changes wholly while its wheels stand still has likely been carried off."""

import math

from buildrec_ros.tracking.estimation.odometry import Movement
from buildrec_ros.tracking.upright_frame import UprightFrame

STILL_MPS, STILL_RAD_PER_S = 0.03, math.radians(0.5)
SAME_MOUNTING_DEG = 0.5
# Views of two streets correlate by up to 0.2. Traffic must hide three quarters to get below this.
MIN_CORRELATION = 0.25
CARRIED = "the view has changed wholly while the wheels stood still"


class Standstill:
    def __init__(self) -> None:
        self._first: UprightFrame | None = None

    def move(self, motion: Movement) -> None:
        seconds = min(abs(motion.seconds), 1.0)
        has_turned = motion.radians > STILL_RAD_PER_S * seconds
        if not motion.step or motion.metres > STILL_MPS * seconds or has_turned:
            self._first = None

    def is_broken(self, frame: UprightFrame) -> bool:
        """Whether the view is unlike the first since the base and the camera's head stopped."""
        first, mounting = self._first, frame.base_from_camera
        if not first or first.base_from_camera.distance_to(mounting)[1] > SAME_MOUNTING_DEG:
            self._first = frame
            return False
        if is_new := first.thumbnail.correlation(frame.thumbnail) < MIN_CORRELATION:
            self._first = frame
        return is_new
