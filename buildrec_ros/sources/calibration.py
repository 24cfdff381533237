"""Calibration files: camera_calibration's YAML, or a CameraInfo message as YAML or JSON."""

import math
import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.text import read_text

if TYPE_CHECKING:
    from buildrec_ros.sources.tf import TransformTree  # loads the bags' libraries

MAX_CALIBRATION_BYTES = 2**20
# The keys of camera_calibration's files, by the CameraInfo field that each holds.
KEYS = {
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
    "p": "projection_matrix",
}
ROI = ("x_offset", "y_offset", "width", "height")
_TRANSPORTS = r"/(compressed|zstd|ffmpeg|foxglove)$"
_RECTIFIED = re.compile(r"(^|[/_])rect(ified)?($|[/_])")
_SECOND_CAMERA = re.compile(r"(^|[/_])(right|infra2)($|[/_])")
_FIRST_CAMERA = re.compile(r"(^|[/_])(left|infra1)($|[/_])")


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, passes over tags such as !!opencv-matrix, and refuses a key
    that is given twice, of which PyYAML would silently take the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            twice = Counter(key.value for key, _ in node.value).most_common(1)[0][0]
            raise InputError(f"{twice} appears twice")
        return mapping


def read_calibration(path: str | PathLike[str], rectified: bool = False) -> Camera:
    """The calibration of the raw images, or of the rectified ones."""
    # OpenCV starts its files with a directive that is not YAML, and YAML takes only plain spaces.
    text = read_text(Path(path), MAX_CALIBRATION_BYTES).removeprefix("%YAML:1.0")
    text = text.expandtabs(2).replace("\N{NO-BREAK SPACE}", " ")
    try:
        document = next(yaml.load_all(text, _Loader), None)
        return Camera.from_info(_camera_info(_fields(document)), rectified)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def camera_of(image_topic: str) -> str:
    """The raw topic of which image_transport made this one."""
    return re.sub(_TRANSPORTS, "", image_topic)


def info_topic_of(image_topic: str) -> str:
    return posixpath.join(posixpath.dirname(camera_of(image_topic)), "camera_info")


def is_rectified(image_topic: str) -> bool:
    """Whether the name says so, as `image_rect_color` and `left/rect/image` do."""
    return bool(_RECTIFIED.search(image_topic))


def in_tf_frame(camera: Camera, frame: str, tf: "TransformTree") -> Camera:
    """The calibration of images whose header names this frame, with a baseline counted once.

    A stereo pair's second camera has the baseline in P, for images in the first one's frame. Many
    drivers give it a frame of its own as well. Its name shows that, or a frame where the first is.
    """
    offset = np.array(camera.lens_offset)
    if not offset.any():
        return camera
    first, second = (
        max((each.start() for each in side.finditer(frame)), default=-1)
        for side in (_FIRST_CAMERA, _SECOND_CAMERA)
    )
    is_own = second > first or (
        first < 0
        and any(
            np.linalg.norm(pose.translation + offset) < 0.2 * np.linalg.norm(offset)
            and np.allclose(pose.rotation, np.eye(3), atol=0.1)
            for pose in tf.fixed_to(frame)
        )
    )
    return replace(camera, lens_offset=(0.0, 0.0, 0.0)) if is_own else camera


def _camera_info(fields: Mapping[str, Any]) -> SimpleNamespace:
    roi, model = _fields(fields.get("roi")), fields.get("distortion_model", "")
    k, d = _numbers(fields, "k", 9), _numbers(fields, "d")
    if not isinstance(model, str):
        raise InputError("distortion_model is not a name")
    if k[6:] != [0, 0, 1] and any(k):
        raise InputError("the last row of camera_matrix is not 0, 0, 1")
    model = model or ("rational_polynomial" if len(d) > 5 else "plumb_bob")
    return SimpleNamespace(
        width=_count(fields, "width"),
        height=_count(fields, "height"),
        distortion_model=model,
        k=k,
        d=d,
        r=_numbers(fields, "r", 9, [0.0] * 9),
        p=_numbers(fields, "p", 12, [0.0] * 12),
        binning_x=_count(fields, "binning_x", [0]),
        binning_y=_count(fields, "binning_y", [0]),
        roi=SimpleNamespace(**{name: _count(roi, name, [0]) for name in ROI}),
    )


def _fields(node: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in node.items()} if isinstance(node, dict) else {}


def _count(fields: Mapping[str, Any], name: str, default: list[float] | None = None) -> int:
    (value,) = _numbers(fields, name, 1, default)
    if not (0 <= value < 2**32 and value == int(value)):
        raise InputError(f"{KEYS.get(name, name)} is {value:g}, which is not a count of pixels")
    return int(value)


def _numbers(
    fields: Mapping[str, Any], name: str, count: int = 0, default: list[float] | None = None
) -> list[float]:
    key = name if name in fields else KEYS.get(name, name)
    if key not in fields:
        if default is None:
            raise InputError(f"there is no {key}: is this a ROS camera calibration?")
        return default
    node = _fields(fields[key]).get("data", fields[key])
    values = [_number(key, cell) for cell in (node if isinstance(node, list) else [node])]
    if count and len(values) != count:
        raise InputError(f"{key} has {len(values)} numbers, not {count}")
    return values


def _number(key: str, cell: Any) -> float:
    try:
        value = float(cell)
    except (TypeError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        found = repr(cell) if isinstance(cell, str) else "a list or mapping"
        raise InputError(f"{key} holds {found}, which is not a number")
    return value
