"""Manifests: tables of photographs with their landmark, pose and calibration."""

import logging
import math
import os
import unicodedata
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from buildrec_ros.database.facts import Landmark, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform, is_unit
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.photos import open_photo, read_header
from buildrec_ros.sources.readings import check_readings, with_readings
from buildrec_ros.sources.tables import Row, Table

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
INTRINSICS = ("fx", "fy", "cx", "cy")
DISTORTION = ("k1", "k2", "p1", "p2", "k3")
LOCATION = ("landmark_x", "landmark_y", "landmark_z")
MAX_COORDINATE_M = 1e8


def read_manifest(
    path: Path, calibration: Camera | None = None, need_labels: bool = False
) -> Source:
    """The manifest's photographs. Its cells are all checked before any photograph is opened.

    An empty `landmark` cell means no known landmark, which `need_labels` refuses. With that and no
    such column, photographs that were sorted into several folders are labelled by those.
    """
    table = Table(path, ["image"])
    landmarks: dict[str, Landmark] = {}
    for row in table.rows:
        if not row.text("image"):
            raise row.error("image is empty")
        if need_labels and _label(row) == "":
            raise row.error("landmark is empty")
        _pose_numbers(row)
        _lens(row)
        note_landmark(row, landmarks)
    check_readings(table.rows)
    _warn_of_two_spellings(table)
    photos = (with_readings(_photo(row, calibration), row) for row in table.rows)
    unlabelled = need_labels and "landmark" not in table.columns
    is_route = unlabelled and _is_route(table)
    if unlabelled and not is_route and len(set(map(_folder, table.rows))) > 1:
        photos = (replace(each, landmark=Path(each.name).parent.name or None) for each in photos)
    return Source(photos, len(table.rows), landmarks, is_route=is_route)


def _warn_of_two_spellings(table: Table) -> None:
    """Two ids of one building would make every answer for it ambiguous."""
    spellings: dict[str, str] = {}
    for label, row in {_label(row) or "": row for row in table.rows}.items():
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (first := spellings.setdefault(plain, label)) != label:
            logging.getLogger(__name__).warning(
                "%s: '%s' and '%s' are taken for two landmarks", row.place, label, first
            )


def _is_route(table: Table) -> bool:
    """Whether rows are geotagged, or are the posed frames of a recording."""

    def has(*columns: str) -> bool:
        return any(row.text(column) for row in table.rows for column in columns)

    return has("latitude", "gps_latitude") or (has("qw") and has("stamp", "sequence"))


def image_name(row: Row) -> str:
    """The row's image as it is written there, with forward slashes."""
    return clean_name(row.text("image").replace("\\", "/"))


def read_position(row: Row, *columns: str) -> tuple[float, float, float] | None:
    values = row.numbers(*columns)
    if values and max(map(abs, values)) > MAX_COORDINATE_M:
        raise row.error(f"the position {values} is past the limit of {MAX_COORDINATE_M:g} m")
    return (values[0], values[1], values[2]) if values else None


def _pose_numbers(row: Row) -> tuple[float, ...] | None:
    values = row.numbers(*POSE)
    read_position(row, *POSE[:3])
    if values and not is_unit(values[3:]):
        length = math.hypot(*values[3:])
        raise row.error(f"the quaternion qx qy qz qw has length {length:.4g}, not 1")
    return values


def _lens(row: Row) -> tuple[tuple[float, ...], tuple[float, ...]] | None:
    """The row's intrinsics and distortion."""
    intrinsics = row.numbers(*INTRINSICS)
    terms = tuple(row.optional(name) or 0.0 for name in DISTORTION)
    return (intrinsics, terms if any(terms) else ()) if intrinsics else None


def _folder(row: Row) -> str:
    return Path(image_name(row)).parent.name


def _label(row: Row) -> str | None:
    return clean_name(row.text("landmark")) if "landmark" in row.table.columns else None


def note_landmark(row: Row, landmarks: dict[str, Landmark]) -> None:
    """A landmark's name and location may stand on any of its rows, but must not differ."""
    key, location = _label(row), read_position(row, *LOCATION)
    name = row.one_line("landmark_name")
    if not (key and (name or location)):
        return
    known = landmarks.get(key, Landmark(key))
    for what, old, new in ("name", known.name, name), ("location", known.location, location):
        if old and new and old != new:
            raise row.error(f"landmark '{key}' has the {what} {new!r} here and {old!r} above")
    landmarks[key] = Landmark(key, name or known.name, location or known.location)


def _photo(row: Row, calibration: Camera | None) -> Photo:
    path, name, values, lens = _locate(row), image_name(row), _pose_numbers(row), _lens(row)
    pose = Transform.from_pose(values[:3], values[3:]) if values else None
    size = row.numbers("width", "height") if lens else None
    try:
        photo = open_photo(path, name, _label(row), None if lens else calibration, pose)
        return replace(photo, camera=_camera(path, size, *lens)) if lens else photo
    except InputError as error:
        raise row.error(str(error)) from None


def _camera(
    path: Path,
    size: tuple[float, ...] | None,
    intrinsics: tuple[float, ...],
    distortion: tuple[float, ...],
) -> Camera | None:
    """A row's calibration, which is that of the upright photograph, for its decoded pixels."""
    if (header := read_header(path)) is None:
        return None
    width, height = map(int, size or header.size)
    fx, fy, cx, cy = intrinsics
    camera = Camera(width, height, fx, fy, cx, cy, distortion=distortion)
    if size is None:
        camera.check_centre()
    return header.fit(camera, path.name)


def _locate(row: Row) -> Path:
    """The row's file. Of a path on a Windows drive, the longest tail that lies by the manifest."""
    written, folder = row.text("image").replace("\\", "/"), row.table.path.parent
    windows = PureWindowsPath(written)
    tails = [written]
    if windows.drive:
        tails += ["/".join(windows.parts[start:]) for start in range(1, len(windows.parts))]
    spellings = (
        folder / spelling
        for tail in tails
        for spelling in (
            tail,
            unicodedata.normalize("NFC", tail),
            unicodedata.normalize("NFD", tail),
        )
    )
    return next(filter(os.path.exists, spellings), folder / written)
