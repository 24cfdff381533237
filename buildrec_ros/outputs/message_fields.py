"""Answers and images as the fields of messages, for the node and for bags alike."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import cv2

from buildrec_ros.arrays import Image
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.result import Place, Pose, RelativePose
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.track import Track

Fields = dict[str, Any]
"""A message's fields by name. A nested message is a dict, and a sequence of them is a list."""


def message_fields(step: Step, map_frame: str) -> Fields:
    """A RecognizedBuilding but for its `header`. `map_frame` names the database's frame."""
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
        "camera_pose": estimate_fields(camera),
        "has_base_pose": base is not None,
        "base_pose": estimate_fields(base),
        "pose_reason": step.base_reason,
        "belief": asdict(step.belief),
        "time_ms": float(result.time_ms),
    }


def track_fields(track: Track) -> Fields:
    """A Track but for its `header`."""
    return {
        "state": track.state.value,
        "reason": track.reason,
        "probability": float(track.probability),
        "pose": estimate_fields(track.pose),
        "latitude": float(track.geotag.latitude) if track.geotag else math.nan,
        "longitude": float(track.geotag.longitude) if track.geotag else math.nan,
    }


def estimate_fields(estimate: Pose | BasePose | None) -> Fields:
    """A geometry_msgs/PoseWithCovariance."""
    if estimate is None:
        return {"pose": pose_fields(Transform.identity()), "covariance": [0.0] * 36}
    pose = estimate.map_from_camera if isinstance(estimate, Pose) else estimate.map_from_base
    covariance = estimate.covariance.astype(float).ravel().tolist()
    return {"pose": pose_fields(pose), "covariance": covariance}


def pose_fields(pose: Transform) -> Fields:
    """A geometry_msgs/Pose."""
    return {"position": _vector(pose.translation), "orientation": _vector(pose.quaternion)}


def image_fields(image: Image, codec: str = "") -> Fields:
    """An Image, or with a codec a CompressedImage, without its header."""
    encoding = "bgr8" if image.ndim == 3 else "mono8"
    if codec:
        data = cv2.imencode(f".{codec}", image)[1]
        return {"format": f"{encoding}; {codec} compressed {encoding}", "data": data}
    height, width = image.shape[:2]
    step = image[0].size
    return {"height": height, "width": width, "encoding": encoding, "step": step, "data": image}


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
