"""The pose of the robot's base from that of its camera, for the node and for bags alike."""

import math

from buildrec_ros.geometry.transform import Transform, base_pose
from buildrec_ros.localization.result import Location, Pose

MAX_TILT_DEG = 30.0


def locate_base(
    camera: Pose, base_from_camera: Transform, max_tilt_deg: float = MAX_TILT_DEG
) -> Location:
    """The base's pose, unless it leans so far that body and optical axes must be mixed up."""
    pose, covariance = base_pose(camera.map_from_camera, camera.covariance, base_from_camera)
    tilt_deg = math.degrees(math.acos(max(-1.0, min(1.0, pose.rotation[2, 2]))))
    if tilt_deg > max_tilt_deg:
        return Location(
            reason=f"the base would be tilted by {tilt_deg:.0f} degrees: is the mounting that "
            "of the optical frame (x right, y down, z forward), and is the map's z up?"
        )
    return Location(Pose(pose, covariance))
