"""Telling whether a new database may take the place of a file."""

from pathlib import Path

import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.codec import SAME_LEVELS, thumbnail
from buildrec_ros.database.container import MAGIC, Column
from buildrec_ros.database.database import Database
from buildrec_ros.database.positions import Positions
from buildrec_ros.errors import DamagedError, DatabaseError
from buildrec_ros.threads import map_in_order


def check_is_database(path: Path) -> None:
    """A slip in the output's name must not cost the user a photograph or a manifest."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return
    elif path.is_file() or not path.exists():
        return
    raise DatabaseError(f"{path} exists and is not a database: choose another name")


def check_nothing_is_lost(path: Path, positions: Positions, images: Column[Image]) -> None:
    """Refuse if the database at `path` holds a photograph or a pose that these views lack.

    Photographs are known by their pixels, since names change with the source and repeat between
    sources. A damaged file is there to be built again.
    """
    if not (path.exists() and path.stat().st_size):
        return
    try:
        old = Database(path)
        before = _thumbnails(old.images)
        old_views = list(old.views)
    except DamagedError:
        return
    after = _thumbnails(images)
    lost = ~_are_among(before, after)
    what = "are not in the new one"
    if not lost.any():
        had, has = old.positions, positions
        lost = had.is_posed & ~_are_among(before, after[has.is_posed])
        lost |= had.is_geotagged & ~_are_among(before, after[has.is_geotagged | has.is_posed])
        what = "would lose their position"
    if lost.any():
        raise DatabaseError(
            f"{lost.sum():,} of the {len(lost):,} views of {path} {what}, such as "
            f"{old_views[lost.argmax()].name}: choose another name, use buildrec add, or give "
            "--overwrite"
        )


def _thumbnails(images: Column[Image]) -> Array:
    return np.array(list(map_in_order(lambda i: thumbnail(images[i]), range(len(images)))))


def _are_among(wanted: Array, present: Array) -> Array:
    from scipy.spatial import KDTree  # slow to import

    distances = KDTree(present).query(wanted, p=np.inf, distance_upper_bound=SAME_LEVELS)[0]
    return np.asarray(np.isfinite(distances))
