"""Results as rclpy messages."""

import array
import math
from typing import TypeVar

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Pose, PoseWithCovarianceStamped
from sensor_msgs.msg import Image, NavSatFix, NavSatStatus
from std_msgs.msg import Header

from buildrec_ros.arrays import Image as Pixels
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.msg import Candidate, RecognizedBuilding
from buildrec_ros.msg import Track as TrackMessage
from buildrec_ros.outputs.message_fields import (
    Fields,
    estimate_fields,
    image_fields,
    message_fields,
    track_fields,
)
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.track import Track

Message = TypeVar("Message")


def to_stamp(time_ns: int) -> Time:
    return Time(sec=time_ns // 10**9, nanosec=time_ns % 10**9)


def to_transform(pose: Pose) -> Transform:
    p, q = pose.position, pose.orientation
    return Transform.from_pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def read_pose(message: PoseWithCovarianceStamped) -> BasePose | None:
    """None if it holds no pose."""
    p, covariance = message.pose.pose.position, np.reshape(message.pose.covariance, (6, 6))
    if not np.isfinite([p.x, p.y, p.z, *covariance.flat]).all():
        return None
    try:
        return BasePose(stamp_ns(message.header.stamp), to_transform(message.pose.pose), covariance)
    except ValueError:
        return None


def result_message(step: Step, map_frame: str) -> RecognizedBuilding:
    fields = message_fields(step, map_frame)
    fields["candidates"] = [Candidate(**each) for each in fields["candidates"]]
    return filled(RecognizedBuilding(header=header_of(step.frame)), fields)


def header_of(frame: Frame) -> Header:
    return Header(stamp=to_stamp(frame.stamp_ns), frame_id=frame.frame_id)


def pose_message(pose: BasePose, map_frame: str) -> PoseWithCovarianceStamped:
    header = Header(stamp=to_stamp(pose.stamp_ns), frame_id=map_frame)
    return filled(PoseWithCovarianceStamped(header=header), {"pose": estimate_fields(pose)})


def track_message(track: Track, map_frame: str, time_ns: int) -> TrackMessage:
    header = Header(stamp=to_stamp(time_ns), frame_id=map_frame)
    return filled(TrackMessage(header=header), track_fields(track))


def image_message(pixels: Pixels, header: Header) -> Image:
    data = array.array("B", pixels.tobytes())
    return Image(header=header, **image_fields(pixels) | {"data": data})


def fix_message(geotag: Geotag, pose: BasePose, base_frame: str) -> NavSatFix:
    """The base on the Earth. The geotag's error holds that of the map's own position."""
    level = max(geotag.error_m**2, np.linalg.eigvalsh(pose.covariance[:2, :2])[-1])
    return NavSatFix(
        header=Header(stamp=to_stamp(pose.stamp_ns), frame_id=base_frame),
        status=NavSatStatus(status=NavSatStatus.STATUS_FIX),
        latitude=float(geotag.latitude),
        longitude=float(geotag.longitude),
        altitude=math.nan if geotag.altitude is None else float(geotag.altitude),
        position_covariance=np.diag([level, level, max(level, pose.covariance[2, 2])]).ravel(),
        position_covariance_type=NavSatFix.COVARIANCE_TYPE_APPROXIMATED,
    )


def filled(message: Message, fields: Fields) -> Message:
    """The same message, with these fields set."""
    for name, value in fields.items():
        if isinstance(value, dict):
            filled(getattr(message, name), value)
        else:
            setattr(message, name, value)
    return message
