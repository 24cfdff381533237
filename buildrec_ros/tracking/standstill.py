"""A robot whose view changes wholly while its wheels stand still has likely been carried off."""

import math

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.odometry import Movement
from buildrec_ros.tracking.novelty import Thumbnail

STILL_MPS, STILL_RAD_PER_S = 0.03, math.radians(0.5)
SAME_MOUNTING_DEG = 0.5
# Views of two streets correlate by up to 0.2. Traffic must hide three quarters to get below this.
MIN_CORRELATION = 0.25
CARRIED = "the view has changed wholly while the wheels stood still"


class Standstill:
    def __init__(self) -> None:
        self._first: tuple[Thumbnail, Transform] | None = None

    def move(self, motion: Movement) -> None:
        seconds = min(abs(motion.seconds), 1.0)
        has_turned = motion.radians > STILL_RAD_PER_S * seconds
        if not motion.step or motion.metres > STILL_MPS * seconds or has_turned:
            self._first = None

    def is_broken(self, view: Thumbnail, base_from_camera: Transform) -> bool:
        """Whether the view is unlike the first since the base and the camera's head stopped."""
        first, mounting = self._first or (None, base_from_camera)
        is_still = first and mounting.distance_to(base_from_camera)[1] < SAME_MOUNTING_DEG
        if first and is_still and first.correlation(view) >= MIN_CORRELATION:
            return False
        self._first = view, base_from_camera
        return bool(is_still)
