"""How views, images and landmarks are stored."""

import json
import re
from dataclasses import asdict
from typing import Any

import cv2
import numpy as np
import safetensors.numpy

from buildrec_ros.arrays import Arrays, Image
from buildrec_ros.database.facts import Landmark, View
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform

JPEG_QUALITY = 92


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


def encode_image(image: Image) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def decode_image(data: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def encode_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({key: np.asarray(a, order="C") for key, a in arrays.items()})


def decode_arrays(data: bytes) -> Arrays:
    return safetensors.numpy.load(data)
