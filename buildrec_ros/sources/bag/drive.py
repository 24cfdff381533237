"""The frames of one camera in a bag, each with its calibration and, if asked for, its pose."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, NoReturn

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.labels import read_labels
from buildrec_ros.sources.bag.options import NO_POSES, BagOptions
from buildrec_ros.sources.bag.poses import PoseTrack
from buildrec_ros.sources.bag.reader import Bag, Record
from buildrec_ros.sources.bag.rig import base_frame_of, find_pose_source, static_tree
from buildrec_ros.sources.bag.topics import find_images, find_info, of_other_robots
from buildrec_ros.sources.frames import decode_frame, seconds, stamp_ns
from buildrec_ros.sources.tf import TransformError, frame_name

# A frame waits for the pose that follows it, but not for longer or with more behind it than this.
MAX_WAIT_NS = 4 * 10**9
MAX_WAITING_BYTES = 2**28
DEFAULT_OPTIONS = BagOptions()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame(Photo):
    """`stamp_ns` and `frame_id` are the header's. `base_from_camera` is the fixed mounting."""

    stamp_ns: int = 0
    frame_id: str = ""
    base_from_camera: Transform | None = None


@dataclass
class _Waiting:
    frame: Frame
    recorded_ns: int
    size: int


class Drive:
    """An open bag with its topics chosen. `camera` takes the place of the bag's CameraInfo."""

    def __init__(
        self, path: str | PathLike[str], options: BagOptions, camera: Camera | None, posed: bool
    ) -> None:
        self._options, self._told = options, set[str]()
        with ExitStack() as stack:
            self.bag = bag = stack.enter_context(Bag(path))
            self._name = bag.path.resolve().name
            self._images = find_images(bag, options.image_topic)
            self._rectified = options.rectified or "_rect" in self._images
            if self._rectified and camera and any(camera.distortion):
                self._warn(
                    f"{self._images} seems rectified, but the calibration given is that of raw "
                    "images, so poses may be off: see --rectified"
                )
            self._infos = (
                None if camera else find_info(bag, self._images, options.camera_info_topic)
            )
            for topic in of_other_robots(bag, self._images) - {self._infos}:
                if topic.lstrip("/") != options.pose_topic.lstrip("/"):
                    del bag.topics[topic]
            self.count = bag.topics[self._images].count
            self.camera = self._calibration(bag.first(self._infos)) if self._infos else camera
            header = bag.first(self._images).header
            self._camera_frame = frame_name(header.frame_id) or "camera"
            self._mounting = options.mounting or self._fixed_mounting()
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

    def frames(self, posed: bool = True) -> Iterator[Frame]:
        """Every frame, in the order recorded. It may be called again for another pass."""
        track, camera = self._track() if posed else None, self.camera
        topics = [self._images, self._infos or "", *(track.topics if track else ())]
        waiting: deque[_Waiting] = deque()
        faults = _PoseFaults()
        for record in self.bag.records(topics):
            if record.topic == self._images:
                yield from _release(waiting, track, faults, record.time_ns)
                waiting.append(
                    _Waiting(self._frame(record, camera), record.time_ns, len(record.data))
                )
            elif record.topic == self._infos:
                camera = self._take_info(record, waiting, camera)
            elif track:
                track.add(record)
                if waiting and record.time_ns - waiting[0].recorded_ns > MAX_WAIT_NS:
                    yield from _release(waiting, track, faults, record.time_ns)
        yield from _release(waiting, track, faults, None)
        if faults.missing and not faults.found:
            raise InputError(f"no frame of bag {self.bag.path} has a pose: {faults.reason}")
        if faults.missing:
            self._warn(f"{faults.missing} of {self.count} frames have no pose: {faults.reason}")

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

    def _fixed_mounting(self) -> Transform | None:
        tree = static_tree(self.bag)
        chain = tree.ancestors(self._camera_frame)
        base = base_frame_of(chain, self._options)
        return tree.lookup(base, self._camera_frame) if base in chain else None

    def _frame(self, record: Record, camera: Camera | None) -> Frame:
        load: Callable[[], Image]
        try:
            message = self.bag.decode(record)
            load, frame_id = partial(decode_frame, message), message.header.frame_id
            stamp = max(stamp_ns(message.header.stamp), 0) or record.time_ns
        except InputError as error:
            load, frame_id, stamp = partial(_refuse, str(error)), "", record.time_ns
        return Frame(
            f"{self._name}@{seconds(stamp)}",
            load,
            camera=camera,
            stamp_ns=stamp,
            frame_id=frame_id,
            base_from_camera=self._mounting,
        )

    def _take_info(
        self, record: Record, waiting: deque[_Waiting], current: Camera | None
    ) -> Camera | None:
        """The calibration from now on. It also goes to the frame that came just ahead of it."""
        try:
            info = self.bag.decode(record)
        except InputError:
            return current
        camera = self._calibration(info)
        for each in waiting:
            if each.frame.stamp_ns == stamp_ns(info.header.stamp):
                each.frame = replace(each.frame, camera=camera)
        return camera

    def _calibration(self, info: Any) -> Camera | None:
        try:
            return Camera.from_info(info, self._rectified)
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
    """Every frame with its ground truth: the bag's poses, and the labels of `options.landmarks`."""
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
    return drive.source(frames, drive.count)


@dataclass
class _PoseFaults:
    found: int = 0
    missing: int = 0
    reason: str = ""


def _release(
    waiting: deque[_Waiting], track: PoseTrack | None, faults: _PoseFaults, now_ns: int | None
) -> Iterator[Frame]:
    """The waiting frames, up to the first whose pose may yet come. `now_ns` is None at the end."""
    while waiting:
        frame = waiting[0].frame
        if track:
            try:
                frame = replace(frame, map_from_camera=track.at(frame.stamp_ns))
                faults.found += 1
            except TransformError as error:
                young = now_ns is not None and now_ns - waiting[0].recorded_ns <= MAX_WAIT_NS
                if young and sum(each.size for each in waiting) < MAX_WAITING_BYTES:
                    return
                faults.missing += 1
                faults.reason = faults.reason or str(error)
        waiting.popleft()
        yield frame


def _refuse(reason: str) -> NoReturn:
    raise ImageError(reason)
