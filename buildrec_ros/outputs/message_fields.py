"""An answer as the fields of msg/RecognizedBuilding.msg, for the node and for bags alike."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Place, RelativePose
from buildrec_ros.tracking.frame import Step

Fields = dict[str, Any]
"""A message's fields by name. A nested message is a dict, and a sequence of them is a list."""

_NO_POSE = Transform.identity(), np.zeros((6, 6))


def message_fields(step: Step, map_frame: str) -> Fields:
    """Every field but `header`. `map_frame` names the database's frame."""
    result, camera, base = step.recognition, step.recognition.pose, step.base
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
        "has_place": result.place is not None,
        "place": _place_fields(result.place),
        "has_camera_pose": camera is not None,
        "camera_pose": pose_fields(
            *((camera.map_from_camera, camera.covariance) if camera else _NO_POSE)
        ),
        "has_base_pose": base is not None,
        "base_pose": pose_fields(*((base.map_from_base, base.covariance) if base else _NO_POSE)),
        "pose_reason": step.base_reason,
        "belief": asdict(step.belief),
        "time_ms": float(result.time_ms),
    }


def pose_fields(pose: Transform, covariance: Array) -> Fields:
    """A geometry_msgs/PoseWithCovariance."""
    return {
        "pose": {"position": _vector(pose.translation), "orientation": _vector(pose.quaternion)},
        "covariance": covariance.astype(float).ravel().tolist(),
    }


def _place_fields(place: Place | None) -> Fields:
    known = place.to_json() if place else {}
    names = "latitude", "longitude", "heading", "error_m", "probability"
    numbers = {name: math.nan if known.get(name) is None else float(known[name]) for name in names}
    return {"position": _vector(known.get("position", (0, 0, 0))), **numbers}


def _relative_pose_fields(pose: RelativePose | None) -> Fields:
    return {
        "view": pose.view if pose else "",
        "orientation": _vector(pose.orientation if pose else (0, 0, 0, 1)),
        "direction": _vector(pose.direction if pose else (0, 0, 0)),
    }


def _vector(values: Iterable[float]) -> Fields:
    return dict(zip("xyzw", map(float, values), strict=False))
