"""The answer for one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import Landmark
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.recognition.method import Matches


class Status(str, Enum):
    RECOGNIZED = "recognized"
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    BAD_IMAGE = "bad_image"


@dataclass(frozen=True)
class Candidate:
    """A landmark that the frame may show. `view` is its best view's place in the database."""

    landmark: Landmark
    posterior: float
    view: int
    view_name: str
    verified: bool = False
    matches: Matches | None = None


@dataclass(frozen=True)
class Pose:
    """The camera's optical frame in the map.

    `covariance` is 6 x 6 as in ROS: position, then rotation about the map's fixed axes.
    `map_covariance` is the part of it that is the map's own, and that all poses share.
    """

    map_from_camera: Transform
    covariance: Array
    map_covariance: Array = field(default_factory=lambda: np.zeros((6, 6)))


@dataclass(frozen=True)
class RelativePose:
    """The camera's orientation (x, y, z, w) and the direction to it, in a view's optical frame.

    It has no scale. `direction` is zero where the camera only turned.
    """

    view: str
    orientation: Array
    direction: Array


@dataclass(frozen=True)
class Location:
    """Where the camera is. `reason` says why there is no `pose`.

    `contradicts_prior` says that the frame should have shown the map at the prior, and did not.
    """

    pose: Pose | None = None
    relative_pose: RelativePose | None = None
    reason: str = ""
    contradicts_prior: bool = False


@dataclass(frozen=True)
class Place:
    """Where the camera stood, to some metres, from where the views that it matches were taken.

    `yaw` is that of the optical axis, in radians counter-clockwise from the map's x, or NaN.
    `error_m` is a standard deviation. `log_odds` is the frame's evidence for this place against
    "somewhere else", while `probability` also weighs its rivals. `view` is the best view there.
    `heading` is in degrees clockwise from north, or from the map's y off the Earth.
    """

    position: Array
    yaw: float
    error_m: float
    probability: float
    log_odds: float
    view: int
    latitude: float | None = None
    longitude: float | None = None
    heading: float | None = None

    def to_json(self) -> dict[str, Any]:
        names = "latitude", "longitude", "heading", "error_m", "probability"
        return {"position": self.position.tolist()} | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Recognition:
    """What one frame alone says. `reason` says why it was not recognized.

    `places` are all that were examined, best first, and `place` is one sure enough to act on.
    """

    status: Status
    candidates: tuple[Candidate, ...] = ()
    unknown_probability: float = 1.0
    reason: str = ""
    pose: Pose | None = None
    relative_pose: RelativePose | None = None
    pose_reason: str = "no landmark was recognized"
    place: Place | None = None
    places: tuple[Place, ...] = ()
    shortlist: tuple[str, ...] = ()
    time_ms: float = 0.0
    stage_ms: Mapping[str, float] = field(default_factory=dict)

    @property
    def landmark(self) -> Landmark | None:
        """The landmark, if it was recognized."""
        return self.candidates[0].landmark if self.status is Status.RECOGNIZED else None

    @property
    def posterior(self) -> float:
        """The best candidate's posterior."""
        return self.candidates[0].posterior if self.candidates else 0.0

    def to_json(self) -> dict[str, Any]:
        """The fields of `buildrec recognize --json`."""
        pose, relative = self.pose, self.relative_pose
        return {
            "status": self.status.value,
            "landmark": self.landmark and self.landmark.id,
            "posterior": self.posterior,
            "unknown_probability": self.unknown_probability,
            "candidates": [
                {"landmark": c.landmark.id, "posterior": c.posterior, "view": c.view_name}
                for c in self.candidates
            ],
            "reason": self.reason,
            "time_ms": round(self.time_ms, 2),
            "place": self.place and self.place.to_json(),
            "pose": pose
            and {
                "position": pose.map_from_camera.translation.tolist(),
                "orientation": pose.map_from_camera.quaternion.tolist(),
                "covariance": pose.covariance.ravel().tolist(),
            },
            "relative_pose": relative
            and {
                "view": relative.view,
                "orientation": relative.orientation.tolist(),
                "direction": relative.direction.tolist(),
            },
            "pose_reason": self.pose_reason,
        }
