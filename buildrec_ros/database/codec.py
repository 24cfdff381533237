"""How views, images and landmarks are stored."""

import json
import re
from dataclasses import asdict
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.facts import Landmark, View
from buildrec_ros.features.image import to_grey
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform

JPEG_QUALITY = 85
DECODER_LEVELS = 3  # by which two decoders may differ
START_OF_SCAN, METADATA_MARKERS = 0xDA, (*range(0xE1, 0xEE), 0xEF, 0xFE)
THUMBNAIL_PX, SAME_LEVELS = 8, 2.5


def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """Undo JSON's turning of tuples into lists."""
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }


def encode_landmark(landmark: Landmark) -> dict[str, Any]:
    """Only the fields that are set, which keeps a large table of contents quick to parse."""
    return {key: value for key, value in vars(landmark).items() if value}


def decode_landmark(fields: dict[str, Any]) -> Landmark:
    return Landmark(**with_tuples(fields))


def encode_view(view: View) -> bytes:
    pose = view.map_from_camera
    fields = {
        "name": view.name,
        "landmark": view.landmark,
        "size": view.size,
        "camera": view.camera and asdict(view.camera),
        "map_from_camera": pose and [pose.rotation.tolist(), pose.translation.tolist()],
        "geotag": view.geotag and asdict(view.geotag),
        "sequence": view.sequence,
        "pose_error": view.pose_error,
        "is_key_frame": view.is_key_frame,
    }
    return json.dumps(fields, default=np.generic.item).encode()


def decode_view(data: bytes) -> View:
    fields = with_tuples(json.loads(data))
    camera, pose = fields.pop("camera"), fields.pop("map_from_camera")
    geotag = fields.pop("geotag", None)
    fields.setdefault("sequence", _format_1_sequence(fields["name"]))
    return View(
        **fields,
        camera=camera and Camera(**with_tuples(camera)),
        map_from_camera=pose and Transform(*map(np.array, pose)),
        geotag=geotag and Geotag(**geotag),
    )


def _format_1_sequence(name: str) -> str:
    """A bag's frames were named by the bag and their stamp."""
    return found[1] if (found := re.fullmatch(r"(.+)@\d+\.\d{9}", name)) else ""


def encode_image(image: Image, source: bytes = b"") -> bytes:
    """A JPEG: the `source` without its metadata, if that shows these pixels in fewer bytes."""
    settings = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    fresh, own = cv2.imencode(".jpg", image, settings)[1].tobytes(), _without_metadata(source)
    if 0 < len(own) < len(fresh):
        shown = decode_image(own)
        if shown.shape == image.shape and cv2.norm(shown, image, cv2.NORM_INF) <= DECODER_LEVELS:
            return own
    return fresh


def _without_metadata(jpeg: bytes) -> bytes:
    """Without EXIF, XMP, colour profiles and comments. It is empty if this is no JPEG."""
    kept, at = [jpeg[:2]], 2
    while jpeg.startswith(b"\xff\xd8") and at + 4 < len(jpeg) and jpeg[at] == 0xFF:
        marker, end = jpeg[at + 1], at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        if marker == START_OF_SCAN:
            return b"".join([*kept, jpeg[at:]])
        if marker not in METADATA_MARKERS:
            kept.append(jpeg[at:end])
        at = end
    return b""


def thumbnail(image: Image) -> Array:
    """A few grey levels, which differ by less than `SAME_LEVELS` between copies of a photograph."""
    small = cv2.resize(to_grey(image), (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
    return small.ravel().astype(np.float32)


def decode_image(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def encode_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({key: np.asarray(a, order="C") for key, a in arrays.items()})


def decode_arrays(data: bytes) -> Arrays:
    return safetensors.numpy.load(data)
