"""What a photograph's header says: its size, orientation, focal length and position."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import ALTITUDES_M, USUAL_ERROR_M, Geotag

DECODED_SIDE_PX = 2000  # a photograph is halved as long as its longer side keeps this length
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
EXIF_FOCAL_ERROR = 0.05
# By EXIF orientation: whether to mirror, then the clockwise quarter turns that make it upright.
UPRIGHTING = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 3),
    6: (False, 1),
    7: (True, 1),
    8: (False, 3),
}


@dataclass(frozen=True)
class Header:
    """What a file says of its photograph. `stored_size` is before the EXIF orientation.

    `geotag_fault` says why a position that the file states is of no use.
    """

    stored_size: tuple[int, int]
    mirrored: bool = False
    turns: int = 0
    focal_px: float | None = None
    geotag: Geotag | None = None
    geotag_fault: str = ""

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

    def upright(self, camera: Camera) -> Camera:
        """The calibration of the upright pixels. One of the stored pixels turns with them."""
        if camera.size != self.stored_size:
            return camera
        if self.mirrored:
            terms = list(camera.distortion)
            if camera.model != "equidistant" and len(terms) >= 4:
                terms[3] = -terms[3]
            camera = replace(camera, cx=camera.width - 1 - camera.cx, distortion=tuple(terms))
        for _ in range(self.turns):
            camera = camera.turned_clockwise()
        return camera

    def checked(self, camera: Camera, name: object) -> Camera:
        """The calibration, if it is for the upright pixels."""
        if camera.size != self.size:
            raise InputError(
                f"{name} has {self.size[0]}x{self.size[1]} pixels, but its calibration is for "
                f"{camera.width}x{camera.height}"
            )
        return camera

    def fit(self, camera: Camera, name: str) -> Camera:
        """The calibration of the decoded pixels, given that of the upright photograph."""
        camera = self.checked(camera, name)
        return camera if self.reduction == 1 else camera.resized(*self.decoded_size)


def header_of(picture: PIL.Image.Image) -> Header:
    header = Header(picture.size)
    with suppress(Exception):  # damaged EXIF data raises many kinds, and costs only itself
        exif = PIL.Image.Image.getexif(picture)  # a PNG's own would decode the pixels
        size = picture.size
        if picture.format == "TIFF":  # whose size Pillow gives upright
            size = exif[Base.ImageWidth], exif[Base.ImageLength]
        orientation = exif.get(Base.Orientation, 1)
        if picture.format == "HEIF":  # likewise, and its tag is reset
            orientation = picture.info["original_orientation"] or 1
            size = (size[1], size[0]) if orientation in range(5, 9) else size
        header = Header(size, *UPRIGHTING.get(orientation, (False, 0)))
        header = replace(header, focal_px=_focal_px(exif.get_ifd(IFD.Exif), size))
        try:
            header = replace(header, geotag=_geotag(exif.get_ifd(IFD.GPSInfo)))
        except InputError as error:
            header = replace(header, geotag_fault=str(error))
    return header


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


def _geotag(tags: Mapping[int, Any]) -> Geotag | None:
    def degrees(value: int, side: int, negative: str) -> float:
        parts = tags.get(value)
        if not isinstance(parts, tuple) or len(parts) != 3:
            return math.nan
        size = sum(_number(part) / 60**place for place, part in enumerate(parts))
        return -size if tags.get(side) == negative else size

    latitude = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, "S")
    longitude = degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, "W")
    if math.isnan(latitude) and math.isnan(longitude):
        return None
    if math.isnan(latitude + longitude):
        raise InputError("it has only one of latitude and longitude")
    if tags.get(GPS.GPSStatus) == "V":
        raise InputError("the receiver had no fix")
    below_sea = tags.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    altitude = _number(tags.get(GPS.GPSAltitude)) * (-1 if below_sea else 1)
    heading = _number(tags.get(GPS.GPSImgDirection))
    error_m = _number(tags.get(GPS.GPSHPositioningError))
    return Geotag(
        latitude,
        longitude,
        altitude if ALTITUDES_M[0] <= altitude <= ALTITUDES_M[1] else None,
        heading if 0 <= heading <= 360 else None,
        error_m if 0 < error_m < math.inf else USUAL_ERROR_M,
    ).checked()


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
