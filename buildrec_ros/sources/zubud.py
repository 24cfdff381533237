"""The Zurich Buildings Database, as it is distributed."""

import re
from collections.abc import Sequence
from pathlib import Path

from buildrec_ros.database.facts import Source
from buildrec_ros.sources.photos import open_photo
from buildrec_ros.sources.tables import Table

VIEW = re.compile(r"(object\d{4})\.view\d\d", re.IGNORECASE)
QUERY = re.compile(r"qimg(\d{4})", re.IGNORECASE)
GROUND_TRUTH = re.compile(r"zubud.*ground.?truth.*\.txt", re.IGNORECASE)


def is_ground_truth(path: Path) -> bool:
    return bool(GROUND_TRUTH.fullmatch(path.name))


def read_views(paths: Sequence[Path]) -> Source | None:
    """The model views among `paths`, if ZuBuD is all that they hold."""
    views = [(path, found[1].lower()) for path in paths if (found := VIEW.fullmatch(path.stem))]
    if not views or not all(VIEW.fullmatch(p.stem) or QUERY.fullmatch(p.stem) for p in paths):
        return None
    return Source((open_photo(path, path.name, label) for path, label in views), len(views))


def find_ground_truth(folder: Path, paths: Sequence[Path]) -> Path | None:
    """The ground-truth file for the queries among `paths`: in their folder or up to two above."""
    query = next((path for path in paths if QUERY.fullmatch(path.stem)), None)
    folders = [folder, *query.resolve().parents[:3]] if query else []
    return next(
        (file for each in folders for file in each.glob("*") if is_ground_truth(file)), None
    )


def read_queries(ground_truth: Path, paths: Sequence[Path]) -> Source:
    """The queries among `paths`, labelled from the columns TEST and TRAIN."""
    files = {int(found[1]): path for path in paths if (found := QUERY.fullmatch(path.stem))}
    queries = []
    for row in Table(ground_truth, ["test", "train"]).rows:
        if (number := int(row.number("test"))) not in files:
            raise row.error(f"there is no qimg{number:04d}.JPG in or below that folder")
        queries.append((files[number], f"object{int(row.number('train')):04d}"))
    return Source((open_photo(path, path.name, label) for path, label in queries), len(queries))
