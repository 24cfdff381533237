"""COLMAP models, text and binary."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.alignment import Alignment, align
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Origin, east_north_up
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.colmap_model import read_model
from buildrec_ros.sources.exif import Header
from buildrec_ros.sources.folders import clean_name, find_photos
from buildrec_ros.sources.manifests import image_name, note_landmark, read_position
from buildrec_ros.sources.photos import open_photo, read_header
from buildrec_ros.sources.tables import Row, Table

SURVEY_ERROR_M = 0.01
GPS_ERROR_M = 3.0
MIN_REGISTERED = 0.8  # of the photographs in the folder
STORED_FROM_TURNED = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # a clockwise quarter turn


@dataclass(frozen=True)
class Registered:
    """An image of the model. `model_from_camera` is the pose of the upright photograph."""

    name: str
    camera: Camera
    model_from_camera: Transform
    header: Header | None


def find_model(path: Path) -> Path | None:
    """The model that `path` is, or that lies in it as in a COLMAP project."""
    if path.suffix in (".bin", ".txt") and path.stem in ("cameras", "images", "points3D"):
        path = path.parent
    for pattern in ("", "sparse/", "sparse/*/", "*/"):
        files = (file for end in ("bin", "txt") for file in path.glob(f"{pattern}cameras.{end}"))
        models = sorted({f.parent for f in files if f.with_stem("images").exists()})
        if len(models) > 1:
            raise InputError(
                f"{path} holds several models: name one of {', '.join(map(str, models))}"
            )
        if models:
            return models[0]
    return None


def read_colmap(
    model: Path,
    images: Path | None = None,
    positions: Path | None = None,
    origin: Origin | None = None,
) -> Source:
    """A model's images, aligned by `positions`, or else by EXIF GPS about `origin`, or else not."""
    folder = images or _find_images(model)
    rows = _rows_by_image(positions) if positions else {}
    shots = [_shot(folder, *image) for image in read_model(model)]
    _warn_of_unregistered(folder, len(shots))
    if positions and not any(clean_name(shot.name) in rows for shot in shots):
        raise InputError(f"{positions} names none of the model's images, such as {shots[0].name}")
    surveyed = {name: xyz for name, row in rows.items() if (xyz := read_position(row, *"xyz"))}
    if surveyed:
        alignment: Alignment | None = _align_by_survey(shots, surveyed, positions)
        origin = None
    else:
        alignment, origin = _align_by_gps(shots, origin)
    frame = MapFrame(metric=False)
    if alignment:
        frame = MapFrame("map", True, alignment.error_m, alignment.error_rad, origin)
    landmarks: dict[str, Landmark] = {}
    for row in rows.values():
        note_landmark(row, landmarks)
    site = clean_name(Path(os.path.abspath(folder)).parent.name) or "site"

    def photo(shot: Registered) -> Photo:
        name, pose = clean_name(shot.name), shot.model_from_camera
        label = clean_name(rows[name].text("landmark")) if name in rows else ""
        label = label or (name.split("/")[0] if "/" in name else "")
        placed = alignment.map_from_model.apply_to_pose(pose) if alignment else pose
        opened = open_photo(folder / shot.name, name, label or site, shot.camera, placed)
        return opened if label else replace(opened, guessed_from=site)

    return Source(map(photo, shots), len(shots), landmarks, frame)


def _find_images(model: Path) -> Path:
    whole = Path(os.path.abspath(model))  # by the path given, wherever a link in it leads
    for folder in (whole, *whole.parents[:2]):
        if (folder / "images").is_dir():
            return folder / "images"
    raise InputError(f"there is no folder 'images' beside {model}: name it with --images")


def _warn_of_unregistered(folder: Path, registered: int) -> None:
    if folder.is_dir() and registered < MIN_REGISTERED * (count := len(find_photos(folder))):
        logging.getLogger(__name__).warning(
            "the model holds only %d of the %d photographs in %s, so the rest are left out: "
            "`buildrec map` may place more of them",
            *(registered, count, folder),
        )


def _rows_by_image(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in Table(path, ["image"]).rows:
        first = rows.setdefault(image_name(row), row)
        if first.cells != row.cells:
            raise row.error(f"{image_name(row)} is on line {first.line} too")
    return rows


def _shot(folder: Path, name: str, camera: Camera, pose: Transform) -> Registered:
    header = read_header(folder / name)
    if header and camera.size == header.stored_size:
        # COLMAP takes the pixels as they are stored, whatever their EXIF orientation.
        if header.mirrored:
            raise InputError(f"{name} is stored mirrored, so the model's pose does not fit it")
        turn = np.linalg.matrix_power(STORED_FROM_TURNED, header.turns)
        pose = Transform(pose.rotation @ turn, pose.translation)
    return Registered(name, camera, pose, header)


def _align(shots: list[Registered], positions: Array, least_error_m: float) -> Alignment:
    names, poses = [shot.name for shot in shots], [shot.model_from_camera for shot in shots]
    return align(names, poses, positions, least_error_m)


def _align_by_survey(
    shots: list[Registered], known: dict[str, tuple[float, float, float]], path: Path | None
) -> Alignment:
    used = [shot for shot in shots if clean_name(shot.name) in known]
    try:
        return _align(used, np.array([known[clean_name(s.name)] for s in used]), SURVEY_ERROR_M)
    except InputError as error:
        raise InputError(f"cannot align the model by {path}: {error}") from None


def _align_by_gps(
    shots: list[Registered], origin: Origin | None
) -> tuple[Alignment | None, Origin | None]:
    fixes = [(s, s.header.geotag.row[:3]) for s in shots if s.header and s.header.geotag]
    try:
        if not fixes:
            raise InputError("its photographs have no GPS position")
        positions, origin = east_north_up(np.array([fix for _, fix in fixes]), origin)
        return _align([shot for shot, _ in fixes], positions, GPS_ERROR_M), origin
    except InputError as error:
        logging.getLogger(__name__).warning(
            "the model has no scale, as %s. For poses in metres, give --positions", error
        )
        return None, None
