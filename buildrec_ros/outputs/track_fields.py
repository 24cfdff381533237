"""A track as the fields of msg/Track.msg, for the node and for bags alike."""

import math

import numpy as np

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.outputs.message_fields import Fields, pose_fields
from buildrec_ros.tracking.track import Track


def track_fields(track: Track) -> Fields:
    """Every field but `header`."""
    pose, geotag = track.pose, track.geotag
    return {
        "state": track.state.value,
        "reason": track.reason,
        "probability": float(track.probability),
        "pose": pose_fields(pose.map_from_base, pose.covariance)
        if pose
        else pose_fields(Transform.identity(), np.zeros((6, 6))),
        "latitude": float(geotag.latitude) if geotag else math.nan,
        "longitude": float(geotag.longitude) if geotag else math.nan,
    }
