"""What goes into a session's step, and what comes out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.result import Recognition
from buildrec_ros.tracking.belief import Belief
from buildrec_ros.tracking.timeline import Order
from buildrec_ros.tracking.track import Track

NO_MOUNTING = "the camera's mounting is unknown"


@dataclass(frozen=True)
class Frame:
    """An image, and what the robot knew when it was taken.

    `load` decodes the pixels or raises ImageError. `frame_id` names the optical frame, and
    `base_from_camera` is its mounting. `odometry` is `odom_from_base`. The two reasons are given
    for a missing pose where the calibration or the mounting is None. Unless a `mounting_reason` is
    given, such a camera is tracked as if level and looking ahead. A new `sequence` starts afresh.
    """

    load: Callable[[], Image]
    stamp_ns: int
    camera: Camera | None = None
    base_from_camera: Transform | None = None
    odometry: Transform | None = None
    frame_id: str = ""
    camera_reason: str = ""
    mounting_reason: str = NO_MOUNTING
    gps: Geotag | None = None
    sequence: str = ""


@dataclass(frozen=True)
class Step:
    """The answer to a frame. `image` is turned upright, or None if it could not be decoded.

    `recognition` and `base` judge the frame alone, unless the session takes the fast path.
    `base_reason` says why there is no `base`.
    A `frozen` frame repeats an earlier image, so it says nothing of where the robot is now.
    `agrees_since_ns` is the stamp of the earlier frame whose pose this one's confirms.
    """

    frame: Frame
    recognition: Recognition
    image: Image | None = None
    base: BasePose | None = None
    base_reason: str = ""
    order: Order = Order.NEXT
    frozen: bool = False
    belief: Belief = field(default_factory=Belief)
    agrees_since_ns: int | None = None
    track: Track = field(default_factory=Track)

    @property
    def measurement(self) -> BasePose | None:
        """The base's pose, if a filter may take it as that of the frame's stamp."""
        return None if self.frozen else self.base

    def may_seed(self, asked_ns: int) -> bool:
        """Whether two frames taken since that time agree on the pose."""
        return self.agrees_since_ns is not None and self.agrees_since_ns >= asked_ns


def frames_of(photos: Iterable[Photo]) -> Iterator[tuple[Photo, Frame]]:
    """Each photograph with its frame, which has no ground truth. Plain files are a second apart."""
    seconds = count()
    for photo in photos:
        stamp_ns = next(seconds) * 10**9 if photo.stamp_ns is None else photo.stamp_ns
        robot = photo.camera, photo.base_from_camera, photo.odom_from_base, photo.frame_id
        yield photo, Frame(photo.load, stamp_ns, *robot, gps=photo.gps, sequence=photo.sequence)
