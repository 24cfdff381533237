"""A bag, a video or photographs, as upright frames that can be read more than once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import Landmark, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.upright import Turn
from buildrec_ros.sources.bag.drive import Drive
from buildrec_ros.sources.bag.files import is_bag
from buildrec_ros.sources.bag.labels import Labels, read_labels
from buildrec_ros.sources.bag.rig import static_tree
from buildrec_ros.sources.folders import clean_name, find_photos, is_photo, read_folder
from buildrec_ros.sources.manifests import read_manifest
from buildrec_ros.sources.opening import SourceOptions
from buildrec_ros.sources.tf import TransformError, frame_name
from buildrec_ros.sources.video.file import Video, is_video
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD


class Recording:
    """A frame's `geotag` is where a receiver put it, and its `map_from_camera` is always None.

    A stream has more frames than a map needs. `antenna` is the receiver's in the optical frame.
    """

    def __init__(self, path: Path, options: SourceOptions) -> None:
        self.name = clean_name(path.resolve().name)
        self._drive: Drive | Video | None = None
        self._photos: list[Photo] = []
        self.landmarks: Mapping[str, Landmark] = {}
        self.labels: Labels | None = None
        self._turn, self.antenna = Turn(options.rotate_deg), np.zeros(3)
        if is_video(path):
            self._drive = video = Video(path, options.camera)
            duration_ns = video.duration_ns
        elif is_bag(path):
            bag_options = replace(options.bag, landmarks=None)
            self._drive = drive = Drive(path, bag_options, options.camera, posed=False)
            if options.bag.pose_topic or not drive.odometry:  # then its poses serve as odometry
                drive.close()
                self._drive = drive = Drive(path, bag_options, options.camera, posed=True)
            self._turn = self._turn if options.rotate_deg else Turn.upright(drive.mounting)
            duration_ns = drive.bag.duration_ns
            self.antenna = self._upright(Transform.identity()).inverse().apply(_antenna(drive))
        else:
            source = _photographs(path, options)
            self._photos, self.landmarks = list(source.photos), source.landmarks
        self.count = self._drive.count if self._drive else len(self._photos)
        self.is_stream = all(photo.stamp_ns is not None for photo in self._photos)
        if self._drive and options.bag.landmarks:
            first_ns = next(self.frames()).stamp_ns or 0
            self.labels = read_labels(options.bag.landmarks, first_ns, duration_ns, posed=True)
            self.landmarks = self.labels.landmarks

    def frames(self) -> Iterator[Photo]:
        for photo in self._drive.frames() if self._drive else self._photos:
            mounting, pose = photo.base_from_camera, photo.map_from_camera
            if self._drive and self._drive.poses:
                base = pose and pose @ (mounting or LOOKING_AHEAD).inverse()
                photo = replace(photo, odom_from_base=base)
            yield replace(
                self._turn.photo(photo),
                map_from_camera=None,
                base_from_camera=mounting and self._upright(mounting),
                geotag=self._drive.geotag(photo) if self._drive else photo.geotag or photo.gps,
                sequence=photo.sequence or self.name,
            )

    def close(self) -> None:
        if self._drive:
            self._drive.close()

    def _upright(self, pose: Transform) -> Transform:
        return pose @ Transform.from_rotation_vector((0, 0, -np.radians(self._turn.degrees)))


def _photographs(path: Path, options: SourceOptions) -> Source:
    if path.is_dir():
        return read_folder(path, find_photos(path), options.camera)
    if is_photo(path):
        raise InputError(f"{path} is one photograph, and a map takes several: give their folder")
    return read_manifest(path, options.camera)


def _antenna(drive: Drive) -> Array:
    """Where TF has the receiver's frame. Without that, it is taken to be at the camera."""
    camera = frame_name(next(drive.frames()).frame_id)
    try:
        return static_tree(drive.bag).lookup(camera, frame_name(drive.fixes.frame_id)).translation
    except TransformError:
        return np.zeros(3)
