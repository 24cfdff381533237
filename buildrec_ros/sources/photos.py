"""Photograph files: their pixels, and what their EXIF data says."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.features.image import MAX_PIXELS, check_size
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "GIF"]
MAX_PHOTO_BYTES = 2**30
DECODED_SIDE_PX = 2000  # a photograph is halved as long as its longer side keeps this length
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
EXIF_FOCAL_ERROR = 0.05
# By EXIF orientation: whether to mirror, then the clockwise quarter turns that make it upright.
UPRIGHTING = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 3), 6: (0, 1), 7: (1, 1), 8: (0, 3)}
QUARTER_TURNS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)

# Pillow warns of odd EXIF data, which we do without, and of sizes that we check ourselves.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class Header:
    """What a file says of its photograph. `stored_size` is before the EXIF orientation.

    `gps` is latitude and longitude in degrees, and altitude in metres or NaN.
    """

    stored_size: tuple[int, int]
    mirrored: bool
    turns: int
    focal_px: float | None
    gps: tuple[float, float, float] | None

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.stored_size
        return (height, width) if self.turns % 2 else (width, height)

    @property
    def reduction(self) -> int:
        return next((r for r in (8, 4, 2) if max(self.size) >= r * DECODED_SIDE_PX), 1)

    @property
    def decoded_size(self) -> tuple[int, int]:
        return math.ceil(self.size[0] / self.reduction), math.ceil(self.size[1] / self.reduction)

    def exif_camera(self) -> Camera | None:
        if self.focal_px is None:
            return None
        (width, height), focal = self.size, self.focal_px
        centre = (width - 1) / 2, (height - 1) / 2
        return Camera(width, height, focal, focal, *centre, focal_error=EXIF_FOCAL_ERROR)

    def fit(self, camera: Camera, name: str) -> Camera:
        """The calibration of the decoded pixels, given that of the upright photograph."""
        if camera.size != self.size:
            raise InputError(
                f"{name} has {self.size[0]}x{self.size[1]} pixels, but its calibration is for "
                f"{camera.width}x{camera.height}"
            )
        return camera if self.reduction == 1 else camera.resized(*self.decoded_size)


def read_header(path: Path) -> Header | None:
    """None for a file that cannot be read: `read_photo` tells why."""
    with suppress(ImageError), _opened(path) as picture:
        return _header(picture)
    return None


def read_photo(path: Path) -> Image:
    """Upright 8-bit BGR or grey pixels. A very large photograph comes reduced."""
    with _opened(path) as picture:
        header, wanted = _header(picture), picture.size
        picture.draft(
            None, (wanted[0] // header.reduction or 1, wanted[1] // header.reduction or 1)
        )
        pixels = _pixels(picture)
    if picture.format != "TIFF":  # which Pillow has made upright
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
    file, name, camera = Path(path), name or str(path), None
    if header := read_header(file):
        if calibration and calibration.size == header.stored_size:
            calibration = _upright(calibration, header)
        calibration = calibration or header.exif_camera()
        camera = calibration and header.fit(calibration, name)
    return Photo(name, partial(read_photo, file), landmark, camera, map_from_camera)


def _upright(camera: Camera, header: Header) -> Camera:
    """The calibration of the upright pixels, given that of the stored ones."""
    if header.mirrored:
        camera = replace(camera, cx=camera.width - 1 - camera.cx)
        camera = _with_tangential(camera, lambda p1, p2: (p1, -p2))
    for _ in range(header.turns):
        camera = replace(
            _with_tangential(camera, lambda p1, p2: (p2, -p1)),
            width=camera.height,
            height=camera.width,
            fx=camera.fy,
            fy=camera.fx,
            cx=camera.height - 1 - camera.cy,
            cy=camera.cx,
        )
    return camera


def _with_tangential(
    camera: Camera, change: Callable[[float, float], tuple[float, float]]
) -> Camera:
    terms = camera.distortion
    if camera.model == "equidistant" or len(terms) < 4:
        return camera
    return replace(camera, distortion=(*terms[:2], *change(*terms[2:4]), *terms[4:]))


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


def _pixels(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):  # 16-bit grey, often of a sensor with fewer bits
        deep = np.asarray(picture).clip(0)
        return (deep >> max(0, int(deep.max()).bit_length() - 8)).astype(np.uint8)
    if picture.mode == "F":
        raise ImageError("it holds floating-point values, as a depth image does")
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
    return pixels if mode == "L" else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def _header(picture: PIL.Image.Image) -> Header:
    # A PNG's own getexif decodes the pixels, to look behind them.
    exif = PIL.Image.Image.getexif(picture)
    mirrored, turns = UPRIGHTING.get(exif.get(Base.Orientation, 1), (0, 0))
    size = picture.size
    if picture.format == "TIFF":
        size = exif[Base.ImageWidth], exif[Base.ImageLength]
    focal = _focal_px(exif.get_ifd(IFD.Exif), size)
    return Header(size, bool(mirrored), turns, focal, _gps(exif.get_ifd(IFD.GPSInfo)))


def _focal_px(tags: Mapping[int, Any], size: tuple[int, int]) -> float | None:
    taken = _number(tags.get(Base.ExifImageWidth)), _number(tags.get(Base.ExifImageHeight))
    long, short = sorted(taken, reverse=True) if min(taken) > 0 else (max(size), min(size))
    if not math.isclose(long / short, max(size) / min(size), rel_tol=0.02):
        return None  # cropped since it was taken
    if (equivalent_mm := _number(tags.get(Base.FocalLengthIn35mmFilm))) > 0:
        focal = equivalent_mm * math.hypot(*size) / FULL_FRAME_DIAGONAL_MM
    else:
        unit_mm = MM_PER_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
        px_per_mm = _number(tags.get(Base.FocalPlaneXResolution)) / unit_mm
        focal = _number(tags.get(Base.FocalLength)) * px_per_mm * max(size) / long
    return focal if 0.25 < focal / max(size) < 30 else None


def _gps(tags: Mapping[int, Any]) -> tuple[float, float, float] | None:
    def degrees(value: int, side: int, negative: str) -> float:
        parts = tags.get(value)
        if not isinstance(parts, tuple) or len(parts) != 3:
            return math.nan
        size = sum(_number(part) / 60**place for place, part in enumerate(parts))
        return -size if tags.get(side) == negative else size

    latitude = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, "S")
    longitude = degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, "W")
    if not (abs(latitude) <= 90 and abs(longitude) <= 180) or latitude == longitude == 0:
        return None
    altitude = _number(tags.get(GPS.GPSAltitude))
    below_sea = tags.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    return latitude, longitude, -altitude if below_sea else altitude


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
