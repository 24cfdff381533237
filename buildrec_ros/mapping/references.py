"""Opening any source as the views of a database, each with a landmark."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import InputError, x86_only
from buildrec_ros.localization.upright import Turn
from buildrec_ros.mapping.keyframes import key_frames_if_filmed
from buildrec_ros.mapping.stretches import in_stretches
from buildrec_ros.sources import colmap, zubud
from buildrec_ros.sources.bag.files import is_bag
from buildrec_ros.sources.folders import (
    clean_name,
    find_photos,
    is_photo,
    read_folder,
    warn_of_bare_folders,
)
from buildrec_ros.sources.manifests import read_manifest
from buildrec_ros.sources.opening import AnyPath, SourceOptions, existing, in_frame
from buildrec_ros.sources.photos import open_photo
from buildrec_ros.sources.video.file import is_video


def open_references(
    path: AnyPath, options: SourceOptions | None = None, database: Database | None = None
) -> Source:
    """Model views from a folder, photograph, manifest, COLMAP model, video or bag.

    `database` is the one that they will be added to.
    """
    options, path = options or SourceOptions(), existing(path)
    model = colmap.find_model(path)
    if database and not model and (joined := _joined(path, options, database)):
        return joined
    if not model and (options.images or options.positions):
        raise InputError(f"--images and --positions are for a COLMAP model, and {path} is none")
    if model:
        origin = database.map_frame.origin if database else None
        source = colmap.read_colmap(model, options.images, options.positions, origin)
    elif is_bag(path) or is_video(path):
        from buildrec_ros.mapping.drive import open_mapping_drive

        drive = open_mapping_drive(
            path, options.bag, options.camera, database, options.landmark, options.rotate_deg
        )
        return _labelled(drive, options.landmark, path)
    elif path.is_dir():
        paths = find_photos(path)
        source = zubud.read_views(paths) or read_folder(path, paths, options.camera)
        if not options.landmark:
            warn_of_bare_folders(path, paths)
    elif is_photo(path):
        source = Source([open_photo(path, clean_name(path.name), None, options.camera)], 1)
    else:
        source = read_manifest(path, options.camera, need_labels=not options.landmark)
        if source.is_route or options.landmark:
            source = key_frames_if_filmed(source, options.bag.spacing_m)
    if options.rotate_deg:
        source = replace(source, photos=map(Turn(options.rotate_deg).photo, source.photos))
    if source.is_route:
        source = in_stretches(source, options.bag.stretch_m, database)
    return _labelled(in_frame(source, options.frame_id), options.landmark, path)


def open_survey(
    path: AnyPath, options: SourceOptions | None = None, database: Database | None = None
) -> Source:
    """Model views from a bag, video, folder or manifest, with poses that are worked out."""
    with x86_only("working out poses"):
        from buildrec_ros.mapping.survey.source import survey
    return survey(existing(path), options or SourceOptions(), database)


def _joined(path: Path, options: SourceOptions, database: Database) -> Source | None:
    """The source with poses in the database's map, unless it brings its own or can get none.

    A recording that fails is refused. Photographs still serve for recognition.
    """
    if not (database.posed_views and database.map_frame.metric) or is_photo(path):
        return None
    if is_video(path) and not (options.landmark or options.bag.landmarks or database.surveys):
        return open_survey(path, options, database)
    if not database.surveys or _has_poses(path, options):
        return None
    try:
        return open_survey(path, options, database)
    except InputError as error:
        if is_bag(path) or is_video(path) or options.positions:
            raise
        logging.getLogger(__name__).warning("the photographs get no poses: %s", error)
        return None


def _has_poses(path: Path, options: SourceOptions) -> bool:
    """Whether it has some that last beyond the recording, or is to have none."""
    if is_bag(path):
        from buildrec_ros.sources.bag.drive import Drive

        with closing(
            Drive(path, replace(options.bag, landmarks=None), options.camera, True)
        ) as drive:
            return bool(options.bag.pose_topic or (drive.poses and drive.map_frame.repeatable))
    if path.is_dir() or is_video(path):
        return False
    return any(photo.map_from_camera for photo in read_manifest(path, options.camera).photos)


def _labelled(source: Source, landmark: str, path: Path) -> Source:
    """Every photograph with a landmark: the one given, its own, or one made of its name."""

    def photos() -> Iterator[Photo]:
        alone = 0
        for photo in source.photos:
            name = Path(photo.name)
            if landmark:
                yield replace(photo, landmark=clean_name(landmark), guessed_from="")
            elif photo.landmark:
                yield photo
            elif name.parent.name or photo.map_from_camera:
                label = clean_name(name.parent.name or path.stem)
                yield replace(photo, landmark=label, guessed_from=f"{label}/")
            else:
                alone += 1
                yield replace(photo, landmark=clean_name(name.stem), guessed_from=photo.name)
        if alone > 1:
            logging.getLogger(__name__).warning(
                "%d photographs lie in no landmark's folder, so each is a landmark of its own. "
                "If they show one building, give --landmark",
                alone,
            )

    return replace(source, photos=photos())
