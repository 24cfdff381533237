"""Choosing and naming the views of a map among the shots."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.keyframes import KeyFrame, steps_between
from buildrec_ros.mapping.reconstruction.pipeline import Reconstruction
from buildrec_ros.mapping.reconstruction.visual.scene import NONE
from buildrec_ros.mapping.stretches import name_among
from buildrec_ros.mapping.survey.recording import Recording
from buildrec_ros.sources.bag.options import BagOptions


def choose_views(
    recording: Recording,
    result: Reconstruction,
    given: Mapping[str, str],
    options: BagOptions,
    database: Database | None,
) -> list[KeyFrame]:
    """Key frames by the shots' numbers. Those that nobody names, in `given` or else, are stretches.

    A shot with no pose stays, so that its place is recognised and no look-alike takes its frames.
    """
    scene, keys = result.scene, []
    for at, shot in enumerate(scene.shots):
        photo, pose = shot.photo, None
        if scene.piece[at] != NONE:
            offset = np.array(scene.lenses[at].camera.lens_offset)
            pose = scene.pose(at) @ Transform(np.eye(3), -offset)
        landmark = given.get(photo.name) or photo.landmark
        if recording.labels:
            landmark = recording.labels.at(photo.stamp_ns or 0, pose, scene.lenses[at].camera)
        keys.append(KeyFrame(at, photo.stamp_ns or 0, landmark or None, pose, shot.sharpness))
    if recording.is_stream:
        keys = _thinned(keys, options.spacing_m)
    if (labels := recording.labels) and (
        unseen := labels.landmarks.keys() - {k.landmark for k in keys}
    ):
        logging.getLogger(__name__).warning(
            "no key frame shows these landmarks of %s: %s", labels.path, ", ".join(sorted(unseen))
        )
    unnamed = [key for key in keys if not key.landmark]
    named = {key.index: key for key in name_among(unnamed, options.stretch_m, database, True)}
    return [named.get(key.index, key) for key in keys]


def photos_of(
    recording: Recording, result: Reconstruction, keys: Sequence[KeyFrame]
) -> Iterator[Photo]:
    """The views with their pixels."""
    scene = result.scene
    chosen = {scene.shots[key.index].index: key for key in keys}
    try:
        for index, photo in enumerate(recording.frames()):
            if key := chosen.get(index):
                posed = key.map_from_camera is not None
                metres, radians = result.errors[key.index].tolist()
                yield replace(
                    photo,
                    landmark=key.landmark,
                    camera=scene.lenses[key.index].camera if posed else photo.camera,
                    map_from_camera=key.map_from_camera,
                    pose_error=(metres, radians) if posed else (0.0, 0.0),
                    gps=None,
                    dense=scene.shots[key.index].dense,
                )
    finally:
        recording.close()


def _thinned(keys: Sequence[KeyFrame], spacing_m: float) -> list[KeyFrame]:
    """The sharpest of each step of the spacing, and both ends."""

    steps = [steps_between(a, b, spacing_m) for a, b in pairwise(keys)]
    step_of = np.cumsum([0, *steps]).astype(int)
    step_of[[0, -1]] = -1
    runs = groupby(keys, lambda key: (step_of[key.index], key.landmark, not key.map_from_camera))
    return [max(run, key=lambda key: key.sharpness) for _, run in runs]
