"""Video files, streamed."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import check_size
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.sources.bag.labels import read_labels
from buildrec_ros.sources.exif import Header
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.photos import QUARTER_TURNS
from buildrec_ros.wording import seconds

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"}
CONTAINERS = "mov,matroska,avi"  # others, such as playlists, can name further files and hosts
_log = logging.getLogger(__name__)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


class Video:
    """A file's frames, upright, with stamps from its start: a bag's `Drive` with only a camera.

    `camera` may be the sensor's. `landmarks` is a table for `labels`.
    """

    poses = fixes = mounting = None
    map_frame = MapFrame()

    def __init__(
        self, path: Path, camera: Camera | None = None, landmarks: Path | None = None
    ) -> None:
        self.path, self.title, self._told = path, f"video {path}", False
        with self._open() as container:
            stream = container.streams.video[0]
            self.duration_ns: int = (container.duration or 0) * 1000
            self._rate = float(stream.average_rate or 30)
            self.count: int = stream.frames or round(self.duration_ns / 1e9 * self._rate)
            first = next(self._decode(container), None)
        if first is None:
            raise InputError(f"video {path} has no frame that can be decoded")
        check_size(first.width, first.height)
        self._turns = round(-first.rotation / 90) % 4
        header = Header((first.width, first.height), turns=self._turns)
        self.camera = camera and header.checked(header.upright(camera), path)
        self.labels = read_labels(landmarks, 0, self.duration_ns, False) if landmarks else None

    def frames(self, posed: bool = True) -> Iterator[Photo]:
        """Every frame in order. It may be called again for another pass."""
        name, start_s = clean_name(self.path.name), None
        with self._open() as container:
            for index, frame in enumerate(self._decode(container)):
                time_s = index / self._rate if frame.time is None else frame.time
                start_s = time_s if start_s is None else start_s
                stamp = max(round((time_s - start_s) * 1e6), 0) * 1000
                load = partial(frame_pixels, frame, self._turns)
                label = f"{name}@{seconds(stamp)}"
                yield Photo(label, load, camera=self.camera, stamp_ns=stamp, sequence=name)

    def geotag(self, frame: Photo) -> None:
        return None

    def source(self, frames: Iterator[Photo], count: int, **facts: Any) -> Source:
        return Source(frames, count or None, **facts)

    def close(self) -> None:
        """Each pass closes its own file."""

    def _open(self) -> Any:
        import av  # slow to import

        try:
            container = av.open(f"file:{self.path}", options={"format_whitelist": CONTAINERS})
        except av.FFmpegError as error:
            reason = error.strerror if isinstance(error, OSError) else "it is damaged or cut short"
            raise InputError(f"cannot read video {self.path}: {reason}") from None
        if not container.streams.video:
            container.close()
            raise InputError(f"{self.path} holds no pictures")
        return container

    def _decode(self, container: Any) -> Iterator[Any]:
        import av

        stream, reached_s = container.streams.video[0], 0.0
        try:
            for packet in container.demux(stream):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    self._tell_damage()
                    continue
                reached_s = max([reached_s, *(frame.time or 0 for frame in frames)])
                yield from frames
        except av.FFmpegError:
            self._tell_damage()
        if 0 < reached_s + 1 / self._rate < 0.9 * self.duration_ns / 1e9 - 1:
            self._tell_damage()

    def _tell_damage(self) -> None:
        if not self._told:
            _log.warning("video %s is damaged or cut short; using its readable part", self.path)
        self._told = True


def open_video(path: Path, camera: Camera | None = None, landmarks: Path | None = None) -> Source:
    """Every frame, labelled by the time ranges of `landmarks`."""
    video = Video(path, camera, landmarks)
    frames = video.frames()
    if labels := video.labels:
        frames = (replace(frame, landmark=labels.of(frame)) for frame in frames)
    return video.source(frames, video.count)


def frame_pixels(frame: Any, turns: int = 0) -> Image:
    """A decoded frame in BGR, after clockwise quarter turns."""
    check_size(frame.width, frame.height)
    pixels: Image = frame.to_ndarray(format="bgr24")
    return cv2.rotate(pixels, QUARTER_TURNS[turns - 1]) if turns else pixels
