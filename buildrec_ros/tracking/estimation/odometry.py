"""From odometry's readings to the steps that the robot can really have made."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from buildrec_ros.geometry.transform import Transform

# A step is a jump if it is faster than twice the recent speed, and these on top.
SPARE_MPS, SPARE_MPS2 = 5.0, 20.0
TOP_SPEED_MPS = 70.0
TOP_TURN_RAD_PER_S = math.tau
SHORTEST_STEP_S = 0.03  # stamps jitter
RECENT_STEPS = 8
AT_ZERO, AWAY_FROM_ZERO = 1e-6, 0.1


@dataclass(frozen=True)
class Movement:
    """What passed since the last reading. `step` is the new base in the old one.

    Without a `step`, `reason` says why. `odom_from_base` is the reading, if it is a pose at all.
    """

    seconds: float = 0.0
    step: Transform | None = None
    odom_from_base: Transform | None = None
    reason: str = ""

    @property
    def metres(self) -> float:
        return math.hypot(*self.step.translation) if self.step else 0.0

    @property
    def radians(self) -> float:
        cosine = (self.step.rotation.trace() - 1) / 2 if self.step else 1.0
        return math.acos(max(-1.0, min(1.0, cosine)))


class Odometer:
    def __init__(self) -> None:
        self._stamp_ns: int | None = None
        self._reading: Transform | None = None
        self._speeds: deque[float] = deque(maxlen=RECENT_STEPS)
        self._refused_velocity = np.full(3, np.inf)

    def read(self, stamp_ns: int, reading: Transform | None) -> Movement:
        """The motion up to this `odom_from_base`. After a fault, counting starts anew."""
        seconds = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        before, self._stamp_ns, self._reading = self._reading, stamp_ns, None
        if reading is None:
            return Movement(seconds, reason="there is no odometry for this moment")
        if not (np.isfinite(reading.translation).all() and np.isfinite(reading.rotation).all()):
            return Movement(seconds, reason="the odometry holds NaN or infinity")
        self._reading = reading
        if before is None:
            return Movement(seconds, None, reading)
        motion = Movement(seconds, before.inverse() @ reading, reading)
        if _from_zero(reading) < AT_ZERO and _from_zero(before) > AWAY_FROM_ZERO:
            return Movement(seconds, None, reading, "the odometry was reset to zero")
        if self._is_jump(motion):
            size = f"{motion.metres:.3g} m and {math.degrees(motion.radians):.0f} degrees"
            return Movement(
                seconds, None, reading, f"the odometry jumped {size} in {seconds:.2f} s"
            )
        return motion

    def _is_jump(self, motion: Movement) -> bool:
        """A sudden speed is believed once a second step repeats it."""
        assert motion.step
        seconds = max(abs(motion.seconds), SHORTEST_STEP_S)
        speed, velocity = motion.metres / seconds, motion.step.translation / seconds
        spare = SPARE_MPS + SPARE_MPS2 * seconds
        is_smooth = speed <= 2 * max(self._speeds, default=TOP_SPEED_MPS) + spare
        is_repeated = math.dist(velocity, self._refused_velocity) <= spare
        if (
            (is_smooth or is_repeated)
            and speed <= TOP_SPEED_MPS
            and motion.radians <= TOP_TURN_RAD_PER_S * seconds
        ):
            self._speeds.append(speed)
            self._refused_velocity = np.full(3, np.inf)
            return False
        self._refused_velocity = velocity
        return True


def _from_zero(reading: Transform) -> float:
    return max(math.hypot(*reading.translation), np.abs(reading.rotation - np.eye(3)).max())
