"""A receiver's readings, from rclpy and from bags alike."""

import math
from typing import Any

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.geodesy import ALTITUDES_M, USUAL_ERROR_M, Geotag

NO_FIX = -1
MAX_AGE_NS = 2 * 10**9
"""How long a reading stands for the frames that follow it."""


def read_fix(message: Any) -> Geotag | None:
    """A sensor_msgs/NavSatFix, or None if it holds no position.

    The status "unknown" passes, as it is the default that a driver may never set.
    """
    if message.status.status == NO_FIX:
        return None
    variance = float(max(message.position_covariance[0], message.position_covariance[4]))
    stated = message.position_covariance_type and 0 < variance < math.inf
    altitude = message.altitude if ALTITUDES_M[0] <= message.altitude <= ALTITUDES_M[1] else None
    error_m = math.sqrt(variance) if stated else USUAL_ERROR_M
    try:
        return Geotag(message.latitude, message.longitude, altitude, None, error_m).checked()
    except InputError:
        return None
