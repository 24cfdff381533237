"""Making and changing databases."""

import logging
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from buildrec_ros.database.atomic import replacing
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.mapping.overwriting import check_is_database, check_nothing_is_lost
from buildrec_ros.mapping.writer import MAX_VIEWS, DatabaseWriter, Entry, is_current
from buildrec_ros.recognition.methods import DEFAULT_METHOD
from buildrec_ros.threads import map_in_order

Progress = Callable[[], object]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What a database holds after a change. `skipped` has a line for each unreadable photograph."""

    landmarks: int
    views: int
    posed_views: int
    map_frame: MapFrame
    added: int = 0
    skipped: tuple[str, ...] = ()
    geotagged_views: int = 0


def build_database(
    source: Source,
    path: str | PathLike[str],
    method: str = DEFAULT_METHOD,
    options: Mapping[str, Any] | None = None,
    progress: Progress = lambda: None,
    overwrite: bool = False,
) -> Summary:
    """Write a new database. `progress` is called after each photograph.

    Only with `overwrite` does it replace one that holds views which the source lacks.
    """
    check_is_database(Path(path))
    _check_count(source.count or 0)
    with replacing(Path(path), "database") as file:
        writer = DatabaseWriter(file, method, options or {})
        skipped = _add_photos(writer, source.photos, progress)
        if writer.view_count and not overwrite:
            check_nothing_is_lost(Path(path), writer.views, writer.images)
        writer.finish(source.landmarks, source.map_frame)
    return _summary(writer, writer.view_count, skipped)


def add_views(
    path: str | PathLike[str], source: Source, progress: Progress = lambda: None
) -> Summary:
    """Add a source's photographs. One that the database already holds is left out."""
    with replacing(Path(path), "database") as file:
        old = Database(path)
        _check_count(len(old.views) + (source.count or 0))
        writer = DatabaseWriter(file, old.method, old.options)
        writer.copy(old, range(len(old.views)))
        posed_before = writer.posed_count
        skipped = _add_photos(writer, _in_frame_of(old, source), progress)
        landmarks = {landmark.id: landmark for landmark in old.landmarks}
        for key, new in source.landmarks.items():
            known = landmarks.get(key, new)
            landmarks[key] = replace(
                known, name=new.name or known.name, location=new.location or known.location
            )
        frame = old.map_frame
        if writer.posed_count > posed_before:
            frame = _merged(frame, source.map_frame) if posed_before else source.map_frame
        writer.finish(landmarks, frame)
    return _summary(writer, writer.view_count - len(old.views), skipped)


def remove_landmarks(path: str | PathLike[str], ids: Collection[str]) -> Summary:
    """Remove landmarks with all their views."""
    unwanted = {ids} if isinstance(ids, str) else set(ids)
    with replacing(Path(path), "database") as file:
        old = Database(path)
        known = {landmark.id for landmark in old.landmarks}
        if missing := sorted(unwanted - known):
            raise InputError(f"database {path} has no landmark '{missing[0]}'")
        if unwanted == known:
            raise InputError(f"that would leave {path} with no landmark: delete the file instead")
        kept = [i for i, label in enumerate(old.labels) if old.landmarks[label].id not in unwanted]
        return _rewrite(old, kept, file)


def upgrade_database(path: str | PathLike[str]) -> bool:
    """Derive the features again if another release derived them, and tell whether it had."""
    if is_current(Database(path)):
        return False
    with replacing(Path(path), "database") as file:
        old = Database(path)
        _rewrite(old, range(len(old.views)), file)
    return True


def up_to_date(database: Database) -> Database:
    """The database itself or, if another release derived its features, a fresh temporary copy."""
    if is_current(database):
        return database
    _log.warning(
        "%s was built by another release, so its features are derived again. To do that once and "
        "for all, run: buildrec upgrade %s",
        database.path,
        database.path,
    )
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, database.path.name)
        with replacing(copy) as file:
            _rewrite(database, range(len(database.views)), file)
        return Database(copy)


def _rewrite(old: Database, views: Iterable[int], file: BinaryIO) -> Summary:
    writer = DatabaseWriter(file, old.method, old.options)
    writer.copy(old, views)
    writer.finish({landmark.id: landmark for landmark in old.landmarks}, old.map_frame)
    return _summary(writer)


def _summary(writer: DatabaseWriter, added: int = 0, skipped: tuple[str, ...] = ()) -> Summary:
    return Summary(
        writer.landmark_count,
        writer.view_count,
        writer.posed_count,
        writer.map_frame,
        added,
        skipped,
        writer.geotagged_count,
    )


def _check_count(views: int) -> None:
    if views > MAX_VIEWS:
        raise InputError(f"{views:,} photographs are past the limit of {MAX_VIEWS:,} views")


def _add_photos(
    writer: DatabaseWriter, photos: Iterable[Photo], progress: Progress
) -> tuple[str, ...]:
    unread: dict[str | None, None] = {}

    def prepare(photo: Photo) -> Entry | str:
        try:
            return writer.prepare(photo)
        except ImageError as error:
            unread[photo.landmark] = None
            return str(error) if photo.name in str(error) else f"{photo.name}: {error}"

    skipped, readable = [], 0
    for entry in map_in_order(prepare, photos):
        if isinstance(entry, str):
            skipped.append(entry)
        else:
            writer.append(entry)
            readable += 1
        progress()
    if skipped and not readable:
        raise InputError(f"none of the {len(skipped)} photographs can be read; {skipped[0]}")
    for landmark in unread:
        if not writer.has_landmark(landmark or ""):
            _log.warning("landmark %r is left out: none of its photographs can be read", landmark)
    return tuple(skipped)


def _in_frame_of(database: Database, source: Source) -> Iterator[Photo]:
    """The source's photographs, refused if their poses cannot be mixed with the database's."""
    conflict = database.map_frame.conflict_with(source.map_frame)
    for photo in source.photos:
        if conflict and database.posed_views and photo.map_from_camera:
            raise InputError(f"cannot add these poses to {database.path}: {conflict}")
        yield photo


def _merged(ours: MapFrame, theirs: MapFrame) -> MapFrame:
    return replace(
        ours,
        alignment_error_m=max(ours.alignment_error_m, theirs.alignment_error_m),
        alignment_error_rad=max(ours.alignment_error_rad, theirs.alignment_error_rad),
    )
