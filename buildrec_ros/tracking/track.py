"""Where the robot is, by all that it has seen."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose


class State(str, Enum):
    TRACKING = "tracking"
    """This frame confirms the pose."""
    COASTING = "coasting"
    """An earlier pose is carried on, and its covariance grows."""
    LOST = "lost"


@dataclass(frozen=True)
class Track:
    """The base in the map. `reason` says why it is not `tracking`; lost, it has no `pose`.

    `probability` is that the robot is at this place and no other. `map_from_odom` needs a reading
    of odometry, and `geotag` a map on the Earth. `odometry_reason` says why the odometry was not
    used for this step.
    """

    state: State = State.LOST
    reason: str = "no frame has come"
    probability: float = 0.0
    pose: BasePose | None = None
    map_from_odom: Transform | None = None
    geotag: Geotag | None = None
    odometry_reason: str = ""

    def to_json(self) -> dict[str, Any]:
        """The `track` of `buildrec track --json`."""
        pose, geotag = self.pose, self.geotag
        return {
            "state": self.state.value,
            "position": pose and pose.map_from_base.translation.tolist(),
            "orientation": pose and pose.map_from_base.quaternion.tolist(),
            "covariance": pose and pose.covariance.ravel().tolist(),
            "latitude": geotag and geotag.latitude,
            "longitude": geotag and geotag.longitude,
            "probability": pose and self.probability,
        }
