"""Making and changing databases."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from buildrec_ros.database.atomic import Draft, drafting, replacing
from buildrec_ros.database.container_writer import extending
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.mapping.overwriting import check_is_database, check_nothing_is_lost
from buildrec_ros.mapping.releases import is_of_this_release
from buildrec_ros.mapping.writer import MAX_VIEWS, DatabaseWriter, Entry, Summary
from buildrec_ros.recognition.methods import DEFAULT_METHOD, create_method
from buildrec_ros.threads import map_in_order

MAX_CHANGED_SHARE, MAX_UNUSED_SHARE = 0.1, 0.1
MAX_UNINDEXED_VIEWS = 1000  # which every start merges into the index

Progress = Callable[[], object]
_log = logging.getLogger(__name__)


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
        skipped = _add_photos(writer, source, progress)
        if writer.roster.labels and not overwrite:
            check_nothing_is_lost(Path(path), writer.positions(), writer.images)
        summary = writer.finish(source.landmarks, source.map_frame)
    return replace(summary, added=summary.views, skipped=skipped)


def add_views(
    path: str | PathLike[str], source: Source, progress: Progress = lambda: None
) -> Summary:
    """Add a source's photographs. One that the database already holds is left out."""
    with drafting(Path(path), "database") as draft:
        old = Database(path)
        _check_count(len(old.views) + (source.count or 0))
        with _changing(old, draft, range(len(old.views)), source.count) as writer:
            skipped = _add_photos(
                writer, replace(source, photos=_in_frame_of(old, source)), progress
            )
            landmarks = old.landmarks_by_id()
            for key, new in source.landmarks.items():
                known = landmarks.get(key, new)
                landmarks[key] = replace(
                    known, name=new.name or known.name, location=new.location or known.location
                )
            frame = old.map_frame
            if writer.positions().is_posed.sum() > old.posed_views:
                frame = _merged(frame, source.map_frame) if old.posed_views else source.map_frame
            summary = writer.finish(landmarks, frame)
    return replace(summary, added=summary.views - len(old.views), skipped=skipped)


def remove_landmarks(path: str | PathLike[str], ids: Collection[str]) -> Summary:
    """Remove landmarks with all their views."""
    unwanted = {ids} if isinstance(ids, str) else set(ids)
    with drafting(Path(path), "database") as draft:
        old = Database(path)
        landmarks = old.landmarks_by_id()
        if missing := sorted(unwanted - landmarks.keys()):
            raise InputError(f"database {path} has no landmark '{missing[0]}'")
        if unwanted == landmarks.keys():
            raise InputError(f"that would leave {path} with no landmark: delete the file instead")
        stays = np.array([key not in unwanted for key in landmarks])
        with _changing(old, draft, np.flatnonzero(stays[old.labels]).tolist(), 0) as writer:
            return writer.finish(landmarks, old.map_frame)


@contextmanager
def _changing(
    old: Database, draft: Draft, kept: Sequence[int], adding: int | None
) -> Iterator[DatabaseWriter]:
    """A writer that starts with the kept views: in the database's own file, or in the draft."""
    in_place = adding is not None and _is_small_change(old, len(old.views) - len(kept), adding)
    with extending(old.container) if in_place else nullcontext(draft.file) as file:
        writer = DatabaseWriter(file, old.method, old.options, old if in_place else None)
        writer.copy(old, kept)
        yield writer
    if not in_place:
        draft.commit()


def _is_small_change(old: Database, removing: int, adding: int) -> bool:
    """Whether to append it. Once changes add up, the file and its index are made anew."""
    container, unindexed = old.container, old.unindexed_views + adding
    changed = unindexed + removing + (old.indexed < 0).sum()
    return bool(
        is_of_this_release(old)
        and create_method(old.method, old.options).mends
        and container.stat.st_nlink == 1  # another name of the file may be a backup
        and os.access(old.path, os.W_OK)
        and unindexed <= MAX_UNINDEXED_VIEWS
        and changed <= MAX_CHANGED_SHARE * len(old.indexed)
        and container.unused_bytes <= MAX_UNUSED_SHARE * container.size_bytes
    )


def _check_count(views: int) -> None:
    if views > MAX_VIEWS:
        raise InputError(f"{views:,} photographs are past the limit of {MAX_VIEWS:,} views")


def _add_photos(writer: DatabaseWriter, source: Source, progress: Progress) -> tuple[str, ...]:
    if source.survey:
        writer.surveys.append(source.survey)
    unread: dict[str | None, None] = {}

    def prepare(photo: Photo) -> Entry | str:
        try:
            return writer.prepare(photo)
        except ImageError as error:
            unread[photo.landmark] = None
            return str(error) if photo.name in str(error) else f"{photo.name}: {error}"

    skipped, readable = [], 0
    for entry in map_in_order(prepare, source.photos):
        if isinstance(entry, str):
            skipped.append(entry)
        else:
            writer.append(entry)
            readable += 1
        progress()
    if skipped and not readable:
        raise InputError(f"none of the {len(skipped)} photographs can be read; {skipped[0]}")
    for landmark in unread:
        if landmark not in writer.roster.ids:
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
