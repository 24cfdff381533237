"""The real photographs that the benchmarks share, folds by building, and a table printer.

The sets are in ../shared/data, or in the folder that BUILDREC_DATA names. Every loader returns
`Photo`s, whose `landmark` is "" where no landmark of the database is in view.
"""

import csv
import os
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.recognition.methods import DEFAULT_METHOD

DATA = Path(os.environ.get("BUILDREC_DATA", Path(__file__).parents[2] / "shared" / "data"))
SHIPPED = Path(__file__).parents[1] / "buildrec_ros" / "data"
FOLDS = 5
# Model-labelled: ids of city whose photographs show one building, or each other's.
NEIGHBOURS = (
    {"smvs_007", "smvs_008", "smvs_039"},
    {"smvs_043", "smvs_044"},
    {"tmbud_029", "tmbud_030"},
)


def city_references() -> list[Photo]:
    """The views of city's buildings."""
    return [_photo(path, path.parent.name) for path in _images("city/references")]


def city_queries() -> list[Photo]:
    """Photographs of city's buildings and of others."""
    return [
        _photo(DATA / "city" / r["image"], r["landmark"]) for r in read_rows("city/queries.csv")
    ]


def in_view(query: Photo) -> set[str]:
    """The landmark of one of city's queries, and the neighbours that it may show too."""
    return next((ids for ids in NEIGHBOURS if query.landmark in ids), {query.landmark or ""})


def gate_photos() -> tuple[list[Photo], Array]:
    """Gate's photographs, which are all unknown to city, and whether each shows a building."""
    paths = _images("gate")
    return [_photo(p, "") for p in paths], np.array([p.parent.name == "building" for p in paths])


def walk_photos(walk: str) -> list[Photo]:
    """The frames of day_right, day_left or night_right. The landmark is the frame's number."""
    return [_photo(path, path.stem) for path in _images(f"walk/{walk}")]


def photos_in(folder: str) -> list[Photo]:
    """Every photograph under a set's folder, with no landmark."""
    return [_photo(path, "") for path in _images(folder)]


def pose_photos(part: str) -> list[Photo]:
    """The "references" or "queries" of pose, with their calibrations and poses."""
    photos = []
    for row in read_rows(f"pose/{part}.csv"):
        path = DATA / "pose" / row["image"]
        height, width = read_image(path).shape[:2]
        camera = Camera(width, height, *(float(row[key]) for key in ("fx", "fy", "cx", "cy")))
        values = [float(row[key]) for key in ("x", "y", "z", "qx", "qy", "qz", "qw")]
        pose = Transform.from_pose(values[:3], values[3:])
        photos.append(Photo(row["image"], partial(read_image, path), row["landmark"], camera, pose))
    return photos


def database_of(photos: Iterable[Photo], method: str = DEFAULT_METHOD) -> Database:
    """A database whose file is gone once it is open."""
    with TemporaryDirectory() as folder:
        build_database(Source(photos), Path(folder, "db"), method)
        return Database(Path(folder, "db"))


def folds_by_building(photos: Sequence[Photo], count: int = FOLDS) -> Array:
    """Each photograph's fold. Those of one landmark share it, in any list of photographs."""
    return np.array([zlib.crc32((p.landmark or p.name).encode()) % count for p in photos])


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a Markdown table, each row as soon as it is known."""
    if title:
        print(f"### {title}\n")
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def percent(share: float) -> str:
    """0.1234 as 12.3%."""
    return f"{100 * share:.1f}%"


def _existing(relative: str) -> Path:
    path = DATA / relative
    if not path.exists():
        raise SystemExit(f"{path} is missing: set BUILDREC_DATA to the folder of the photo sets")
    return path


def _images(folder: str) -> list[Path]:
    return sorted(_existing(folder).rglob("*.jpg"))


def read_rows(table: str) -> list[dict[str, str]]:
    with _existing(table).open(newline="") as file:
        return list(csv.DictReader(file))


def read_image(path: Path) -> Image:
    return np.asarray(cv2.imread(str(path)))


def _photo(path: Path, landmark: str) -> Photo:
    """Named by its path within its set, such as queries/000.jpg."""
    name = Path(*path.relative_to(DATA).parts[1:]).as_posix()
    return Photo(name, partial(read_image, path), landmark)
