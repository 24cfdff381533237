"""Saving photographs as the bag that a robot would have recorded."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.outputs.bag_writer import BagWriter, header_fields
from buildrec_ros.outputs.message_fields import image_fields, pose_fields
from buildrec_ros.sources.bag.reader import TF_MESSAGE
from buildrec_ros.sources.bag.rig import ODOMETRY
from buildrec_ros.sources.bag.topics import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

IMAGE_TOPIC = "/camera/image_raw"
INFO_TOPIC = "/camera/camera_info"
POSE_TOPIC = "/pose"
CAMERA_FRAME = "camera_optical"
BASE_FRAME = "base_footprint"


def write_drive(
    path: str | PathLike[str],
    photos: Iterable[Photo],
    base_from_camera: Transform | None = None,
    storage: str = "mcap",
    codec: str = "",
    map_frame: str = "map",
) -> None:
    """Write stamped photographs, their calibration, the base's poses, odometry and the mounting.

    `codec` is "jpeg" or "png" for compressed images. Without a mounting the camera looks ahead.
    """
    mounting = base_from_camera or LOOKING_AHEAD
    with BagWriter(path, storage) as bag:
        for index, photo in enumerate(photos):
            if (stamp := photo.stamp_ns) is None:
                raise ValueError(f"{photo.name} has no stamp")
            if index == 0:
                link = transform_fields(stamp, BASE_FRAME, CAMERA_FRAME, mounting)
                bag.write("/tf_static", TF_MESSAGE, stamp, {"transforms": [link]})
            if photo.map_from_camera:
                pose = pose_fields(photo.map_from_camera @ mounting.inverse())
                fields = {"header": header_fields(stamp, map_frame), "pose": pose}
                bag.write(POSE_TOPIC, "geometry_msgs/msg/PoseStamped", stamp, fields)
            if photo.odom_from_base:
                bag.write("/odom", ODOMETRY, stamp, odometry_fields(stamp, photo.odom_from_base))
            header = {"header": header_fields(stamp, CAMERA_FRAME)}
            if photo.camera:
                bag.write(INFO_TOPIC, CAMERA_INFO, stamp, header | info_fields(photo.camera))
            topic, kind = (
                (f"{IMAGE_TOPIC}/compressed", COMPRESSED_IMAGE) if codec else (IMAGE_TOPIC, IMAGE)
            )
            bag.write(topic, kind, stamp, header | image_fields(photo.load(), codec))


def info_fields(camera: Camera) -> dict[str, Any]:
    """The CameraInfo of raw images, without its header."""
    return {
        "width": camera.width,
        "height": camera.height,
        "distortion_model": camera.model,
        "d": list(camera.distortion or [0.0] * 5),
        "k": camera.matrix.ravel().tolist(),
        "r": [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        "p": [value for row in camera.matrix.tolist() for value in (*row, 0.0)],
    }


def odometry_fields(stamp_ns: int, odom_from_base: Transform) -> dict[str, Any]:
    """A nav_msgs/Odometry."""
    header, pose = header_fields(stamp_ns, "odom"), {"pose": pose_fields(odom_from_base)}
    return {"header": header, "child_frame_id": BASE_FRAME, "pose": pose}


def transform_fields(stamp_ns: int, parent: str, child: str, pose: Transform) -> dict[str, Any]:
    """A geometry_msgs/TransformStamped."""
    translation, rotation = pose_fields(pose).values()
    return {
        "header": header_fields(stamp_ns, parent),
        "child_frame_id": child,
        "transform": {"translation": translation, "rotation": rotation},
    }
