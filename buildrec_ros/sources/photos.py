"""Photograph files."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import pillow_heif

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import MAX_PIXELS, check_size
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.exif import Header, header_of

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "GIF", "AVIF", "HEIF"]
DEEP_FLAGS = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
"""For `cv2.imdecode`: grey or BGR pixels as they are stored, with all their bits."""
MAX_PHOTO_BYTES = 2**30
QUARTER_TURNS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)
_log = logging.getLogger(__name__)

# Pillow warns of odd EXIF data, which we do without, and of sizes that we check ourselves.
warnings.filterwarnings("ignore", module=r"PIL\.")
pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def read_header(path: Path) -> Header | None:
    """None for a file that cannot be read: `read_photo` tells why."""
    with suppress(ImageError), _opened(path) as picture:
        return header_of(picture)
    return None


def read_photo(path: Path) -> Image:
    """Upright 8-bit BGR or grey pixels. A very large photograph comes reduced."""
    with _opened(path) as picture:
        header, wanted = header_of(picture), picture.size
        picture.draft(
            None, (wanted[0] // header.reduction or 1, wanted[1] // header.reduction or 1)
        )
        pixels = _deep_colour(path) if _has_deep_colour(picture) else _pixels(picture)
    if picture.format not in ("TIFF", "HEIF"):  # which their decoders have made upright
        pixels = cv2.flip(pixels, 1) if header.mirrored else pixels
        pixels = cv2.rotate(pixels, QUARTER_TURNS[header.turns - 1]) if header.turns else pixels
    return cv2.resize(pixels, header.decoded_size, interpolation=cv2.INTER_AREA)


def open_photo(
    path: str | PathLike[str],
    name: str = "",
    landmark: str | None = None,
    calibration: Camera | None = None,
    map_from_camera: Transform | None = None,
) -> Photo:
    """A photograph with the calibration of its decoded pixels: the one given, or else EXIF's.

    A calibration of the sensor turns with the photograph's orientation.
    """
    file, name, camera, geotag = Path(path), name or str(path), None, None
    if header := read_header(file):
        calibration = header.upright(calibration) if calibration else header.exif_camera()
        camera = calibration and header.fit(calibration, name)
        geotag = header.geotag
        if header.geotag_fault:
            _log.warning("the EXIF position of %s is left out: %s", name, header.geotag_fault)
    load = partial(read_photo, file)
    return Photo(
        name,
        load,
        landmark,
        camera,
        map_from_camera,
        geotag=geotag,
        gps=geotag,
        encoded=partial(_read_bytes, file),
    )


def to_8_bits(pixels: Array) -> Image:
    """The top 8 of the bits in use.

    Sensors put 10, 12 or 14 bits at the low end of 16, and neither ROS nor PNG says how many.
    """
    if pixels.dtype == np.uint8:
        return pixels
    bits = int(pixels.max()).bit_length()
    bits = max(8, bits + bits % 2)
    if bits == 16:  # rounded, as cv_bridge does
        return cv2.convertScaleAbs(pixels, alpha=255 / 65535)
    return np.asarray(pixels >> (bits - 8), np.uint8)


def _read_bytes(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


@contextmanager
def _opened(path: Path) -> Iterator[PIL.Image.Image]:
    try:
        if not path.is_file():
            raise ImageError("there is no such file")
        if path.stat().st_size > MAX_PHOTO_BYTES:
            raise ImageError("the file is past the limit of 1 GiB")
        with PIL.Image.open(path, formats=FORMATS) as picture:
            check_size(*picture.size)
            yield picture
    except PIL.Image.DecompressionBombError:
        raise ImageError(
            f"cannot read {path}: it is past the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from None
    except PIL.UnidentifiedImageError:
        raise ImageError(f"cannot read {path}: it is not a {', '.join(FORMATS)} image") from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged files
        raise ImageError(f"cannot read {path}: {str(error) or type(error).__name__}") from error


def _has_deep_colour(picture: Any) -> bool:
    """Whether the channels have 16 bits, of which Pillow would keep the top 8 however empty."""
    return picture.mode in ("RGB", "RGBA") and any(
        re.search(r";16[BLN]|65535", str(tile.args)) for tile in picture.tile
    )


def _deep_colour(path: Path) -> Image:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), DEEP_FLAGS)
    if pixels is None:
        raise ImageError("it is damaged or cut short")
    return to_8_bits(pixels)


def _pixels(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):  # 16-bit grey
        return to_8_bits(np.asarray(picture).clip(0).astype(np.int32))
    if picture.mode == "F":
        raise ImageError("it holds floating-point values, as a depth image does")
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    return pixels if mode == "L" else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
