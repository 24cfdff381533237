"""The pose of the robot's base from that of its camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.transform import Transform, base_pose, is_unit
from buildrec_ros.localization.result import Pose

MAX_TILT_DEG = 30.0
MAX_MOUNTING_M = 1e3


@dataclass(frozen=True, eq=False)
class BasePose:
    """The robot's base in the map at one time. `covariance` is 6 x 6, as in ROS."""

    stamp_ns: int
    map_from_base: Transform
    covariance: Array


def read_mounting(values: Sequence[float]) -> Transform | None:
    """`base_from_camera` from a user's x, y, z, qx, qy, qz, qw, or None from no numbers."""
    if not values:
        return None
    if not (len(values) == 7 and math.hypot(*values) < MAX_MOUNTING_M and is_unit(values[3:])):
        raise InputError(
            f"camera_mounting must be x, y, z in metres and a unit quaternion, not {list(values)}"
        )
    return Transform.from_pose(values[:3], values[3:])


def locate_base(
    camera: Pose, base_from_camera: Transform, stamp_ns: int, max_tilt_deg: float = MAX_TILT_DEG
) -> BasePose:
    """Raises NoPoseError if the base leans so far that body and optical axes must be mixed up."""
    pose, covariance = base_pose(camera.map_from_camera, camera.covariance, base_from_camera)
    tilt_deg = math.degrees(math.acos(max(-1.0, min(1.0, pose.rotation[2, 2]))))
    if tilt_deg > max_tilt_deg:
        raise NoPoseError(
            f"the base would be tilted by {tilt_deg:.0f} degrees: is the mounting that "
            "of the optical frame (x right, y down, z forward), and is the map's z up?"
        )
    return BasePose(stamp_ns, pose, covariance)


def level(pose: Transform) -> Transform:
    """A base's x, y and yaw alone."""
    yaw = math.atan2(pose.rotation[1, 0], pose.rotation[0, 0])
    return Transform.from_rotation_vector((0, 0, yaw), (*pose.translation[:2], 0))
