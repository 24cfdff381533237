"""An answer as the fields of msg/RecognizedBuilding.msg, for the node and for bags alike."""

from collections.abc import Iterable
from typing import Any

from buildrec_ros.localization.result import Location, Pose, Recognition, RelativePose

Fields = dict[str, Any]
"""A message's fields by name. A nested message is a dict, and a sequence of them is a list."""

_NO_BASE = Location(reason="the camera's mounting is unknown")


def message_fields(result: Recognition, map_frame: str, base: Location = _NO_BASE) -> Fields:
    """Every field but `header` and `belief`, which do not follow from one answer.

    `map_frame` names the database's frame. `base` is the pose of the robot's base, or why the
    camera's pose gives none.
    """
    landmark = result.landmark
    location = landmark.location if landmark else None
    return {
        "status": result.status.value,
        "reason": result.reason,
        "landmark_id": landmark.id if landmark else "",
        "landmark_name": landmark.name if landmark else "",
        "has_location": location is not None,
        "location": _vector(location or (0, 0, 0)),
        "posterior": float(result.posterior),
        "unknown_probability": float(result.unknown_probability),
        "candidates": [
            {
                "landmark_id": candidate.landmark.id,
                "posterior": candidate.posterior,
                "verified": candidate.verified,
                "view": candidate.view_name,
            }
            for candidate in result.candidates
        ],
        "matched_view": result.candidates[0].view_name if result.candidates else "",
        "has_relative_pose": result.relative_pose is not None,
        "relative_pose": _relative_pose_fields(result.relative_pose),
        "map_frame": map_frame,
        "has_camera_pose": result.pose is not None,
        "camera_pose": pose_fields(result.pose),
        "has_base_pose": base.pose is not None,
        "base_pose": pose_fields(base.pose),
        "pose_reason": base.reason if result.pose else result.pose_reason,
        "time_ms": float(result.time_ms),
    }


def pose_fields(pose: Pose | None) -> Fields:
    """A geometry_msgs/PoseWithCovariance; the identity where there is no pose."""
    return {
        "pose": {
            "position": _vector(pose.map_from_camera.translation if pose else (0, 0, 0)),
            "orientation": _vector(pose.map_from_camera.quaternion if pose else (0, 0, 0, 1)),
        },
        "covariance": pose.covariance.astype(float).ravel().tolist() if pose else [0.0] * 36,
    }


def _relative_pose_fields(pose: RelativePose | None) -> Fields:
    return {
        "view": pose.view if pose else "",
        "orientation": _vector(pose.orientation if pose else (0, 0, 0, 1)),
        "direction": _vector(pose.direction if pose else (0, 0, 0)),
    }


def _vector(values: Iterable[float]) -> Fields:
    return dict(zip("xyzw", map(float, values), strict=False))
