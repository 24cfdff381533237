"""Databases that another release wrote."""

import hashlib
import logging
import os
import tempfile
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from buildrec_ros.database.atomic import replacing, writing
from buildrec_ros.database.container import FORMAT_VERSION
from buildrec_ros.database.database import Database
from buildrec_ros.errors import DatabaseError, WriteError
from buildrec_ros.mapping.writer import DatabaseWriter, is_current

_log = logging.getLogger(__name__)


def upgrade_database(path: str | PathLike[str]) -> bool:
    """Write anew a file of another release, or one changed in place, and tell whether it was."""
    old = Database(path)
    if is_of_this_release(old) and not (old.container.unused_bytes or old.unindexed_views):
        return False
    with replacing(Path(path), "database") as file:
        _rewrite(Database(path), file)
    _cached_copy(old).unlink(missing_ok=True)
    return True


def up_to_date(database: Database) -> Database:
    """The database itself or, if another release derived its features, a copy in the cache."""
    if is_current(database):
        return database
    copy, source = _cached_copy(database), list(database.container.contents_block)
    with suppress(DatabaseError):
        cached = Database(copy)
        if is_current(cached) and cached.container.metadata.get("copy_of") == source:
            return cached
    _log.warning(
        "%s was built by another release, so its features are derived again and kept in %s. To "
        "bring the file itself up to date, run: buildrec upgrade %s",
        *(database.path, copy.parent, database.path),
    )
    try:
        with writing(copy.parent):
            copy.parent.mkdir(0o700, parents=True, exist_ok=True)
        return _copy(database, copy)
    except WriteError as error:
        _log.warning("%s, so they are kept for this run alone", error)
    with tempfile.TemporaryDirectory() as folder:
        return _copy(database, Path(folder, copy.name))


def is_of_this_release(database: Database) -> bool:
    return is_current(database) and database.container.format_version == FORMAT_VERSION


def _cached_copy(database: Database) -> Path:
    """One for each path, so that a newer copy takes the place of an older."""
    key = hashlib.sha256(bytes(database.path.resolve())).hexdigest()[:16]
    return cache_folder() / key / database.path.resolve().name


def _copy(database: Database, path: Path) -> Database:
    with replacing(path, "database") as file:
        _rewrite(database, file, copy_of=database.container.contents_block)
    return Database(path)


def _rewrite(old: Database, file: BinaryIO, **remarks: object) -> None:
    writer = DatabaseWriter(file, old.method, old.options)
    writer.copy(old, range(len(old.views)))
    writer.finish(old.landmarks_by_id(), old.map_frame, **remarks)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "buildrec_ros")
