"""A recording as a source of posed views: for a new map, or in the frame of a database."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.database.survey import Survey
from buildrec_ros.errors import InputError
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.localization.result import Pose
from buildrec_ros.mapping.reconstruction.pipeline import Reconstruction, reconstruct
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.scene import Scene
from buildrec_ros.mapping.reconstruction.visual.shots import Shot, describe, moving_frames
from buildrec_ros.mapping.registration import MIN_LOCALISED
from buildrec_ros.mapping.releases import up_to_date
from buildrec_ros.mapping.survey import evidence
from buildrec_ros.mapping.survey.positions import KnownPositions
from buildrec_ros.mapping.survey.record import Fault, survey_of
from buildrec_ros.mapping.survey.recording import Recording
from buildrec_ros.mapping.survey.views import choose_views, photos_of
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.opening import SourceOptions

MIN_SHOTS = 3
_log = logging.getLogger(__name__)


def survey(path: Path, options: SourceOptions, database: Database | None) -> Source:
    """Work out the poses of a bag, video, folder or manifest. `database` is the one to join."""
    height = options.camera_height_m
    if height is not None and not 0 < height < math.inf:
        raise InputError(f"the camera's height must be a positive number of metres, not {height}")
    known = KnownPositions(options.positions) if options.positions else None
    recording = Recording(path, options)
    try:
        return _Survey(path, recording, options, known, database).source()
    except BaseException:
        recording.close()
        raise


class _Survey:
    def __init__(
        self,
        path: Path,
        recording: Recording,
        options: SourceOptions,
        known: KnownPositions | None,
        database: Database | None,
    ) -> None:
        self._path, self._recording, self._options = path, recording, options
        self._known, self._database = known, database
        self._faults: dict[int, Fault] = {}
        self._frame = MapFrame()

    def source(self) -> Source:
        recording, options, known = self._recording, self._options, self._known
        shots = self._shots()
        try:
            result = reconstruct(shots, self._readings, _progress)
        except InputError as error:
            raise InputError(f"cannot map {self._path}: {error}") from None
        result, frame = self._framed(result)
        given = known.labels if known else {}
        keys = choose_views(recording, result, given, options.bag, self._database)
        if options.landmark:
            keys = [replace(key, landmark=clean_name(options.landmark)) for key in keys]
        record = survey_of(recording.name, result, self._faults, len(keys))
        if self._database and any(map(record.is_of_same, Survey.all_of(self._database))):
            held = {view.name for view in self._database.views}
            keys = [key for key in keys if shots[key.index].photo.name not in held]
        landmarks = {**recording.landmarks, **(known.landmarks if known else {})}
        photos = photos_of(recording, result, keys)
        return Source(photos, len(keys), landmarks, frame, survey=asdict(record) if keys else None)

    def _shots(self) -> list[Shot]:
        recording, known, seen = self._recording, self._known, 0

        def every_frame() -> Iterator[tuple[int, Photo]]:
            nonlocal seen
            for seen, photo in enumerate(
                _progress(recording.frames(), "reading", recording.count), 1
            ):
                if known:
                    known.note(photo)
                yield seen - 1, photo

        frames = every_frame()
        if recording.is_stream:
            frames = moving_frames(frames, lambda photo: bool(known and photo.name in known.found))
        shots = list(describe(frames, self._faults))
        if len(shots) < MIN_SHOTS:
            cause = f"it has {seen} frames, and a map takes {MIN_SHOTS}"
            if seen >= MIN_SHOTS and len(self._faults) > len(shots):
                cause = f"too few frames can be used; {': '.join(min(self._faults.items())[1])}"
            elif seen >= MIN_SHOTS:
                cause = "the camera does not move"
            raise InputError(f"cannot map {self._path}: {cause}")
        if known:
            known.check_found(shots[0].photo.name)
        return shots

    def _readings(self, scene: Scene) -> Readings:
        photos, database = [shot.photo for shot in scene.shots], self._database
        readings = evidence.own_readings(photos, self._options.camera_height_m)
        if self._known:
            found = self._known.found
            known = {at: found[each.name] for at, each in enumerate(photos) if each.name in found}
            return evidence.with_positions(readings, known)
        if database and len(poses := self._localise(scene, database)) >= MIN_LOCALISED:
            return evidence.with_localised(readings, poses)
        self._frame = database.map_frame if database else evidence.earth_frame(photos)
        return evidence.with_geotags(readings, photos, self._frame, self._recording.antenna)

    def _localise(self, scene: Scene, database: Database) -> dict[int, Pose]:
        localizer = Localizer(up_to_date(database))
        shots = {scene.shots[at].index: at for at in scene.placed.tolist()}
        frames = (
            (shots[index], replace(photo, camera=scene.lenses[shots[index]].camera))
            for index, photo in enumerate(self._recording.frames())
            if index in shots
        )
        found = ((at, localizer.recognize_photo(photo).pose) for at, photo in frames)
        return {at: p for at, p in _progress(found, "localising", len(shots)) if p}

    def _framed(self, result: Reconstruction) -> tuple[Reconstruction, MapFrame]:
        placement, frame_id = result.placement, self._options.frame_id or self._frame.frame_id
        if self._known and not placement:
            raise InputError(
                f"the positions in {self._known.path} do not fit the photographs, or lie too close "
                "together for their error (the column error_m)"
            )
        if self._database:
            if not placement:
                raise InputError(
                    f"cannot place {self._path} in {self._database.path}: too few of its frames "
                    "are localised there and agree. Start the recording on mapped ground"
                )
            return result.with_placement_errors(), self._database.map_frame
        if placement:
            origin, errors = self._frame.origin, (placement.error_m, placement.error_rad)
            return result, MapFrame(frame_id, True, *errors, origin)
        if self._frame.origin:
            _log.warning(
                "the map is not on the Earth: its GPS positions lie too close together for their "
                "error, or do not fit the route"
            )
        if not result.scale_by:
            _log.warning(
                "the map has no scale, so it names places and gives no pose in metres: %s",
                "too little ground is in view for --camera-height, so give --positions"
                if self._options.camera_height_m
                else "give --camera-height or --positions",
            )
        return result, MapFrame(frame_id, bool(result.scale_by))


def _progress(items: Iterable[Any], stage: str, count: int) -> Iterable[Any]:
    return tqdm(items, stage, count or None, leave=False, disable=None)
