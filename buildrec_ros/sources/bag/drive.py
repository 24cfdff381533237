"""The frames of one camera in a bag, each with its calibration and, if asked for, its pose."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, NoReturn

from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.fixes import Fixes
from buildrec_ros.sources.bag.labels import read_labels
from buildrec_ros.sources.bag.options import NO_POSES, BagOptions
from buildrec_ros.sources.bag.poses import PoseTrack
from buildrec_ros.sources.bag.reader import Bag, Record
from buildrec_ros.sources.bag.rig import base_frame_of, find_odometry, find_pose_source, static_tree
from buildrec_ros.sources.bag.topics import (
    COMPRESSED_IMAGE,
    find_images,
    find_info,
    of_other_robots,
)
from buildrec_ros.sources.bag.waiting import WaitingFrames
from buildrec_ros.sources.calibration import in_tf_frame, is_rectified, read_calibration
from buildrec_ros.sources.frames import decode_frame, stamp_ns
from buildrec_ros.sources.tf import frame_name
from buildrec_ros.sources.video.packets import PacketDecoder, Picture, video_codec
from buildrec_ros.wording import seconds

DEFAULT_OPTIONS = BagOptions()
_log = logging.getLogger(__name__)


class Drive:
    """An open bag with its topics chosen. `camera` takes the place of the bag's CameraInfo."""

    def __init__(
        self, path: str | PathLike[str], options: BagOptions, camera: Camera | None, posed: bool
    ) -> None:
        self._options, self._told = options, set[str]()
        with ExitStack() as stack:
            self.bag = bag = stack.enter_context(Bag(path))
            self._name = bag.path.resolve().name
            self.title = f"bag {bag.path}"
            self._images = find_images(bag, options.image_topic)
            self._rectified = options.rectified or is_rectified(self._images)
            if options.calibration:
                camera = read_calibration(options.calibration, self._rectified)
            if self._rectified and camera and any(camera.distortion):
                self._warn(
                    f"{self._images} seems rectified, but the calibration given is that of raw "
                    "images, so poses may be off: read it as rectified"
                )
            self._infos = (
                None if camera else find_info(bag, self._images, options.camera_info_topic)
            )
            named = {
                each.lstrip("/")
                for each in (options.pose_topic, options.odom_topic, options.gps_topic)
            }
            for topic in of_other_robots(bag, self._images) - {self._infos}:
                if topic.lstrip("/") not in named:
                    del bag.topics[topic]
            self.count = bag.topics[self._images].count
            first = bag.first(self._images)
            header, self._codec = first.header, video_codec(first)
            self._frame_id: str = header.frame_id
            self._camera_frame = frame_name(header.frame_id) or "camera"
            self._tf = static_tree(bag)
            self.camera = camera and in_tf_frame(camera, self._camera_frame, self._tf)
            if self._infos:
                self.camera = self._calibration(bag.first(self._infos))
            self._base, mounting = self._fixed_mounting()
            self.mounting = options.mounting or mounting
            self.odometry = find_odometry(bag, self._camera_frame, options, options.odom_topic)
            self.fixes = Fixes(bag, options.gps_topic)
            posed = posed and options.pose_topic != NO_POSES
            self.poses = find_pose_source(bag, self._camera_frame, options) if posed else None
            self.map_frame = track.map_frame if (track := self._track()) else MapFrame()
            self.labels = None
            if options.landmarks:
                first_ns = stamp_ns(header.stamp) or next(bag.records([self._images])).time_ns
                self.labels = read_labels(
                    options.landmarks, first_ns, bag.duration_ns, self.poses is not None
                )
            self.close = stack.pop_all().close

    def frames(self, posed: bool = True) -> Iterator[Photo]:
        """Every frame, in the order recorded. It may be called again for another pass."""
        track, camera = self._track() if posed else None, self.camera
        wheels = self.odometry and PoseTrack(self.bag, self.odometry, "", DEFAULT_OPTIONS)
        tracks = [each for each in (track, wheels) if each]
        topics = [self._images, self._infos or "", *(t for each in tracks for t in each.topics)]
        odometry_at = partial(wheels.base_at, base=self._base) if wheels else None
        waiting = WaitingFrames(track.at if track else None, odometry_at)
        decoder = PacketDecoder(self._codec) if self._codec else None
        for record in self.bag.records(topics):
            if record.topic == self._images:
                yield from waiting.release(record.time_ns)
                for picture in self._pictures(record, decoder):
                    frame = self._frame(picture, camera)
                    if record.type == COMPRESSED_IMAGE and not decoder:
                        frame = replace(frame, encoded=partial(self._encoded, record))
                    waiting.append(frame, record)
            elif record.topic == self._infos:
                with suppress(InputError):
                    info = self.bag.decode(record)
                    camera = self._calibration(info)
                    waiting.calibrate(stamp_ns(info.header.stamp), camera)
            else:
                for each in tracks:
                    if record.topic in each.topics:
                        each.add(record)
                if waiting.is_overdue(record.time_ns):
                    yield from waiting.release(record.time_ns)
        for picture in decoder.flush() if decoder else ():
            waiting.append(self._frame(picture, camera), record)
        if decoder and not decoder.started:
            raise InputError(f"the video on {self._images} in {self.title} has no key frame")
        yield from waiting.release(None)
        if waiting.unposed and not waiting.posed:
            raise InputError(f"no frame of bag {self.bag.path} has a pose: {waiting.fault}")
        if waiting.unposed:
            self._warn(f"{waiting.unposed} of {self.count} frames have no pose: {waiting.fault}")

    def geotag(self, frame: Photo) -> Geotag | None:
        """Where the fixes before and after a frame put it."""
        return self.fixes.geotag(frame.stamp_ns or 0, frame.base_from_camera)

    def source(self, frames: Iterator[Photo], count: int, **facts: Any) -> Source:
        """A source of frames from this drive, which closes the bag after the last."""

        def closing() -> Iterator[Photo]:
            try:
                yield from frames
            finally:
                self.close()

        return Source(closing(), count, **{"map_frame": self.map_frame, **facts})

    def _track(self) -> PoseTrack | None:
        if self.poses is None:
            return None
        return PoseTrack(self.bag, self.poses, self._camera_frame, self._options)

    def _fixed_mounting(self) -> tuple[str, Transform | None]:
        """The base's frame, and the camera in it."""
        chain = self._tf.ancestors(self._camera_frame)
        base = base_frame_of(chain, self._options)
        return base, self._tf.lookup(base, self._camera_frame) if base in chain else None

    def _pictures(self, record: Record, decoder: PacketDecoder | None) -> list[Picture]:
        try:
            message = self.bag.decode(record)
        except InputError as error:
            return [(record.time_ns, partial(_refuse, str(error)))]
        stamp = max(stamp_ns(message.header.stamp), 0) or record.time_ns
        if decoder:
            return decoder.decode(message, stamp)
        return [(stamp, partial(decode_frame, message))]

    def _encoded(self, record: Record) -> bytes:
        return bytes(self.bag.decode(record).data)

    def _frame(self, picture: Picture, camera: Camera | None) -> Photo:
        stamp, load = picture
        return Photo(
            f"{self._name}@{seconds(stamp)}",
            load,
            camera=camera,
            stamp_ns=stamp,
            sequence=self._name,
            gps=self.fixes.reading(stamp),
            frame_id=self._frame_id,
            base_from_camera=self.mounting,
        )

    def _calibration(self, info: Any) -> Camera | None:
        try:
            return in_tf_frame(
                Camera.from_info(info, self._rectified), self._camera_frame, self._tf
            )
        except InputError as error:
            self._warn(f"{self._infos} cannot be used for poses: {error}")
            return None

    def _warn(self, text: str) -> None:
        if text not in self._told and len(self._told) < 10:
            self._told.add(text)
            _log.warning("%s", text)


def open_frames(
    path: str | PathLike[str], options: BagOptions = DEFAULT_OPTIONS, camera: Camera | None = None
) -> Source:
    """Every frame of a bag's camera, streamed."""
    drive = Drive(path, options, camera, posed=False)
    return drive.source(drive.frames(), drive.count)


def open_queries(
    path: str | PathLike[str], options: BagOptions = DEFAULT_OPTIONS, camera: Camera | None = None
) -> Source:
    """Every frame with its ground truth: the bag's poses and GPS, and `options.landmarks`."""
    drive = Drive(path, options, camera, posed=True)
    try:  # a fault in the poses shows now, not after the last frame has been answered
        if drive.poses:
            any(frame.map_from_camera for frame in drive.frames())
    except InputError as error:
        if options.pose_topic or not (drive.labels and drive.labels.by_time):
            drive.close()
            raise
        _log.warning("only the labels serve as ground truth: %s", error)
        drive.poses = None
    frames = drive.frames()
    if labels := drive.labels:
        frames = (replace(frame, landmark=labels.of(frame)) for frame in frames)
    if drive.fixes:
        frames = (replace(frame, geotag=drive.geotag(frame)) for frame in frames)
    return drive.source(frames, drive.count)


def _refuse(reason: str) -> NoReturn:
    raise ImageError(reason)
