"""A mapping drive as the model views of a database.

It is streamed twice: once to choose, place and name the key frames, and once for their
pixels. A drive that is added to a database is streamed a third time, to localise it.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tqdm import tqdm

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.upright import Turn
from buildrec_ros.mapping.keyframes import KeyFrame, select_key_frames
from buildrec_ros.mapping.registration import register
from buildrec_ros.mapping.releases import up_to_date
from buildrec_ros.mapping.stretches import name_among, naming_frame, rough_pose
from buildrec_ros.sources.bag.drive import DEFAULT_OPTIONS, Drive
from buildrec_ros.sources.bag.options import NO_POSES, BagOptions
from buildrec_ros.sources.video.file import Video, is_video

Recording = Drive | Video
_log = logging.getLogger(__name__)


def open_mapping_drive(
    path: str | PathLike[str],
    options: BagOptions = DEFAULT_OPTIONS,
    camera: Camera | None = None,
    database: Database | None = None,
    landmark: str = "",
    rotate_deg: int = 0,
) -> Source:
    """The key frames of a drive, each with a landmark. `database` is the one they will join.

    `landmark` is the id that the caller will give them all. The frames are turned upright by
    `rotate_deg`, or else by the mounting.
    """
    drive: Recording = (
        Video(Path(path), camera, options.landmarks)
        if is_video(Path(path))
        else Drive(path, options, camera, posed=True)
    )
    try:
        turn = Turn(rotate_deg) if rotate_deg else Turn.upright(drive.mounting)
        if database and not (landmark or drive.labels):
            _check_nameable(drive, database)
        _warn_of_gaps(drive, options, database)
        keys, map_frame = _choose(drive, options.spacing_m, database), drive.map_frame
        if database and database.posed_views and drive.poses:
            found = _localise(drive, keys, database, turn)
            keys, map_frame = register(keys, found, map_frame, database.map_frame)
        keys = _name(drive, keys, options.stretch_m, database)
    except BaseException:
        drive.close()
        raise
    landmarks = drive.labels.landmarks if drive.labels else {}
    photos = map(turn.photo, _photos(drive, keys))
    return drive.source(photos, len(keys), landmarks=landmarks, map_frame=map_frame)


def _check_nameable(drive: Recording, database: Database) -> None:
    by_gps = drive.fixes and database.map_frame.origin
    if not (by_gps or (drive.poses and database.posed_views)):
        lacking = database.path if drive.poses else drive.title
        raise InputError(
            f"{lacking} has no poses, so nothing tells which landmarks of the database the drive "
            "passes: name them with --landmarks, or all alike with --landmark"
        )


def _warn_of_gaps(drive: Recording, options: BagOptions, database: Database | None) -> None:
    if not drive.poses and options.pose_topic != NO_POSES:
        _log.warning(
            "%s has no poses, so its views give no metric pose: see buildrec map",
            drive.title,
        )
    if not (database or drive.map_frame.repeatable):
        _log.warning(
            "the poses are odometry, so the database is in this drive's frame '%s', with its "
            "drift. For a map that a robot can use, run buildrec map",
            drive.map_frame.frame_id,
        )
    if drive.poses and not drive.camera:
        _log.warning(
            "%s has no calibration, so its views give no pose: see --calibration", drive.title
        )


def _choose(drive: Recording, spacing_m: float, database: Database | None) -> list[KeyFrame]:
    """Without poses, the key frames' are the rough ones of their geotags, if they have any."""
    # Positions are in the database's frame, so they can name frames only once those are placed.
    by_time = drive.labels if drive.labels and drive.labels.by_time else None

    def candidates() -> Iterator[tuple[int, Photo]]:
        frames = tqdm(drive.frames(), "choosing key frames", drive.count, False, disable=None)
        earth = None
        for index, frame in enumerate(frames):
            if not drive.poses and (geotag := drive.geotag(frame)):
                earth = earth or naming_frame(database, geotag)
                frame = replace(frame, map_from_camera=rough_pose(geotag, earth))
            if frame.map_from_camera or not drive.poses:
                yield index, replace(frame, landmark=by_time.of(frame) if by_time else None)

    selection = select_key_frames(candidates(), spacing_m)
    reason = next(iter(selection.unreadable.values()), "they are all blank")
    if not selection.keys:
        raise InputError(f"no frame of {drive.title} can be used: {reason}")
    if selection.unreadable:
        _log.warning("passed over %d unreadable frames: %s", len(selection.unreadable), reason)
    return selection.keys


def _localise(
    drive: Recording, keys: Sequence[KeyFrame], database: Database, turn: Turn
) -> dict[int, Transform]:
    recognizer = Localizer(up_to_date(database))
    photos = tqdm(_photos(drive, keys), "localising the drive", len(keys), False, disable=None)
    poses = (turn.undo(recognizer.recognize_photo(turn.photo(photo))).pose for photo in photos)
    return {key.index: pose.map_from_camera for key, pose in zip(keys, poses, strict=False) if pose}


def _name(
    drive: Recording, keys: list[KeyFrame], stretch_m: float, database: Database | None
) -> list[KeyFrame]:
    labels = drive.labels
    if labels is None:
        return name_among(keys, stretch_m, database, posed=bool(drive.poses))
    named = [
        replace(key, landmark=landmark)
        for key in keys
        if (landmark := labels.at(key.stamp_ns, key.map_from_camera, drive.camera))
    ]
    if not named:
        raise InputError(f"no frame of {drive.title} shows a landmark of {labels.path}")
    if unseen := sorted(labels.landmarks.keys() - {key.landmark for key in named}):
        _log.warning("no key frame shows these landmarks of %s: %s", labels.path, ", ".join(unseen))
    return named


def _photos(drive: Recording, keys: Sequence[KeyFrame]) -> Iterator[Photo]:
    chosen = {key.index: key for key in keys}
    for index, frame in enumerate(drive.frames(posed=False)):
        if key := chosen.get(index):
            pose = key.map_from_camera if drive.poses else None
            geotag = drive.geotag(frame)
            yield replace(
                frame, landmark=key.landmark, map_from_camera=pose, geotag=geotag, gps=None
            )
