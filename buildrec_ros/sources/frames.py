"""Pixels and stamps of sensor_msgs images, from rclpy and from bags alike."""

from io import BytesIO
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import PIL.Image
from rosbags.image.image import ENCODINGMAP, convert_color, image_to_cvimage

from buildrec_ros.arrays import Array, Image
from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import MAX_PIXELS, check_size
from buildrec_ros.sources.photos import DEEP_FLAGS, to_8_bits

# Drivers written on OpenCV name the array's type and leave the order of its channels implied.
_ALIASES = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8", "16UC3": "bgr16", "16UC4": "bgra16"}
_DEPTH_ENCODINGS = ("16UC1", "16SC1", "32SC1", "32FC1", "64FC1")
_IS_DEPTH = "this is a depth image: choose the camera's colour or grey topic"
_PLANAR_BYTES_PER_PIXEL = {"nv12": 1.5, "nv21": 1.5, "nv24": 3.0}


def stamp_ns(stamp: Any) -> int:
    """A builtin_interfaces/Time in nanoseconds."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def is_depth(message: Any) -> bool:
    """Whether an Image or CompressedImage holds distances rather than a picture."""
    text = message.format if hasattr(message, "format") else message.encoding
    return text.startswith(_DEPTH_ENCODINGS) or "compressedDepth" in text


def decode_frame(message: Any) -> Image:
    """The 8-bit BGR or grey pixels of an Image or CompressedImage, or else ImageError.

    For `bgr8` and `mono8` they are a view of the message's own data: do not write to them.
    """
    if is_depth(message):
        raise ImageError(_IS_DEPTH)
    data = np.frombuffer(message.data, np.uint8)
    if not data.size:
        raise ImageError("the image has no data")
    if hasattr(message, "format"):
        return _decode_compressed(data, message.format)
    check_size(message.width, message.height)
    encoding = _ALIASES.get(message.encoding, message.encoding)
    try:
        if encoding in _PLANAR_BYTES_PER_PIXEL:
            return _decode_planar(message, data)
        return _decode_packed(message, data, encoding)
    except cv2.error:
        raise ImageError(
            f"{encoding} cannot be {message.width}x{message.height} pixels: it needs even sides"
        ) from None


def _decode_packed(message: Any, data: Array, encoding: str) -> Image:
    if encoding not in ENCODINGMAP:
        raise ImageError(f"encoding {encoding!r} is not a colour, grey, Bayer or YUV encoding")
    bits, _, _, channels = ENCODINGMAP[encoding]
    row_bytes = message.width * channels * bits // 8
    step = message.step or row_bytes  # hand-made publishers often leave it out
    if step < row_bytes or data.size != step * message.height:
        raise _wrong_length(message, data)
    # rosbags-image ignores `step`, so it gets rows without their padding.
    unpadded: Any = SimpleNamespace(
        data=np.ascontiguousarray(data.reshape(-1, step)[:, :row_bytes]),
        width=message.width,
        height=message.height,
        encoding=encoding,
        is_bigendian=bits == 16 and bool(message.is_bigendian),
    )
    layout = "mono" if encoding.startswith("mono") else "bgr"
    return to_8_bits(image_to_cvimage(unpadded, f"{layout}{bits}"))


def _decode_planar(message: Any, data: Array) -> Image:
    """A plane of brightness, then one of colour pairs. Drivers' `step` counts one or both."""
    width, height, encoding = message.width, message.height, message.encoding
    depth = _PLANAR_BYTES_PER_PIXEL[encoding]
    stride = int(data.size / (height * depth))
    whole = stride >= width and stride * height * depth == data.size
    steps = (0, stride, width * depth) if stride == width else (0, stride)
    if not whole or message.step not in steps:
        raise _wrong_length(message, data)
    brightness, colour = np.split(data, [stride * height])
    if encoding == "nv24":  # OpenCV converts only planes with colour at half the resolution
        pairs = colour.reshape(height, stride, 2)[::2, :width:2]
        colour = pairs.reshape(len(pairs), -1)
        planes = np.vstack([brightness.reshape(height, stride)[:, :width], colour[:, :width]])
        return convert_color(planes, "nv12", "bgr8")
    if height % 2:
        raise _wrong_length(message, data)
    return convert_color(data.reshape(-1, stride)[:, :width], encoding, "bgr8")


def _decode_compressed(data: Array, format: str) -> Image:
    try:  # The header alone, so that a huge image is refused before it is unpacked.
        check_size(*PIL.Image.open(BytesIO(data.data)).size)
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"image is past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, NotImplementedError):
        raise ImageError(f"the data in format {format!r} is no JPEG, PNG or TIFF image") from None
    # As rosbags-image does, except that EXIF must not turn a frame away from its calibration.
    pixels = cv2.imdecode(data, DEEP_FLAGS)
    if pixels is None:
        raise ImageError(f"the image in format {format!r} is damaged or cut short")
    if pixels.dtype.kind != "u":
        raise ImageError(_IS_DEPTH)
    pixels = to_8_bits(pixels)
    original = format.partition(";")[0].replace("16", "8")
    if pixels.ndim == 2 and original.startswith("bayer") and original in ENCODINGMAP:
        return convert_color(pixels, original, "bgr8")
    return pixels


def _wrong_length(message: Any, data: Array) -> ImageError:
    return ImageError(
        f"{data.size} bytes with a step of {message.step} do not make "
        f"{message.width}x{message.height} pixels of {message.encoding}"
    )
