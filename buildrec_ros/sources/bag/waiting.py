"""Frames that wait for the poses and the odometry which follow them in a bag."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.reader import Record
from buildrec_ros.sources.tf import TransformError

# A frame waits for no longer, and with no more behind it, than this.
MAX_WAIT_NS = 4 * 10**9
MAX_WAITING_BYTES = 2**28

Lookup = Callable[[int], Transform]


@dataclass
class _Waiting:
    frame: Photo
    recorded_ns: int
    size: int


class WaitingFrames:
    """`posed` and `unposed` count the frames that left, and `fault` is why one had no pose."""

    def __init__(self, pose_at: Lookup | None, odometry_at: Lookup | None) -> None:
        self._pose_at, self._odometry_at = pose_at, odometry_at
        self._queue: deque[_Waiting] = deque()
        self.posed, self.unposed, self.fault = 0, 0, ""

    def append(self, frame: Photo, record: Record) -> None:
        self._queue.append(_Waiting(frame, record.time_ns, len(record.data)))

    def calibrate(self, stamp_ns: int, camera: Camera | None) -> None:
        """Give a calibration to the frame that came just ahead of it."""
        for each in self._queue:
            if each.frame.stamp_ns == stamp_ns:
                each.frame = replace(each.frame, camera=camera)

    def is_overdue(self, now_ns: int) -> bool:
        return bool(self._queue) and now_ns - self._queue[0].recorded_ns > MAX_WAIT_NS

    def release(self, now_ns: int | None) -> Iterator[Photo]:
        """The frames up to the first for which more may yet come. `now_ns` is None at the end."""
        while self._queue:
            frame = self._queue[0].frame
            pose, fault = _look_up(self._pose_at, frame)
            odometry, lack = _look_up(self._odometry_at, frame)
            young = now_ns is not None and not self.is_overdue(now_ns)
            if (fault or lack) and young and sum(w.size for w in self._queue) < MAX_WAITING_BYTES:
                return
            self.posed += pose is not None
            self.unposed += bool(fault)
            self.fault = self.fault or fault
            self._queue.popleft()
            yield replace(frame, map_from_camera=pose, odom_from_base=odometry)


def _look_up(lookup: Lookup | None, frame: Photo) -> tuple[Transform | None, str]:
    try:
        return lookup(frame.stamp_ns or 0) if lookup else None, ""
    except TransformError as error:
        return None, str(error)
