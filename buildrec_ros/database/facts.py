"""The facts that a database holds, and the form in which sources deliver them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database.map_frame import MapFrame as MapFrame
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform

STRETCH_ID = "stretch_{:03d}"


@dataclass(frozen=True)
class Landmark:
    """A building or place. `location` is in the database's map frame."""

    id: str
    name: str = ""
    location: tuple[float, float, float] | None = None

    @property
    def is_stretch(self) -> bool:
        """Whether it is a mere length of route, which nobody named."""
        return not self.name and bool(re.fullmatch(r"stretch_\d{3,}", self.id))


@dataclass(frozen=True)
class View:
    """A stored model view. `camera` fits the stored image, whose width and height are `size`.

    `pose_error` is the pose's standard deviation in metres and radians, beyond the map frame's.
    A key frame is a posed frame of a recording.
    """

    name: str
    landmark: str
    size: tuple[int, int]
    camera: Camera | None = None
    map_from_camera: Transform | None = None
    geotag: Geotag | None = None
    sequence: str = ""
    pose_error: tuple[float, float] = (0, 0)
    is_key_frame: bool = False

    @property
    def map_from_lens(self) -> Transform | None:
        """The pose from which a calibrated view's rays start."""
        if not (self.camera and self.map_from_camera):
            return None
        return self.map_from_camera @ Transform(np.eye(3), np.array(self.camera.lens_offset))


@dataclass(frozen=True)
class Photo:
    """A photograph or frame with all that its source knows of it.

    `load` decodes the pixels or raises ImageError, on any thread. For a query, `landmark`,
    `map_from_camera` and `geotag` are the ground truth: "" is no known landmark, and None is not
    labelled. `gps` is a receiver's reading, which may help the answer. `sequence` names the
    recording, `frame_id` is that of a message's header, and `base_from_camera` is the mounting.
    `guessed_from` names the file or folder that `landmark` was made up from, if nobody chose it.
    `encoded` and `dense` give the pixels' JPEG and `dense_features`, where those are at hand.
    """

    name: str
    load: Callable[[], Image]
    landmark: str | None = None
    camera: Camera | None = None
    map_from_camera: Transform | None = None
    stamp_ns: int | None = None
    _: KW_ONLY
    sequence: str = ""
    geotag: Geotag | None = None
    gps: Geotag | None = None
    odom_from_base: Transform | None = None
    frame_id: str = ""
    base_from_camera: Transform | None = None
    pose_error: tuple[float, float] = (0, 0)
    guessed_from: str = ""
    encoded: Callable[[], bytes] | None = None
    dense: Callable[[], LocalFeatures] | None = None


@dataclass(frozen=True)
class Source:
    """Photographs, to be iterated once. `landmarks` holds those with a name or a location.

    The photographs of a route come in the order taken, and want naming by stretch. `survey`
    tells, as plain JSON, how the poses were estimated.
    """

    photos: Iterable[Photo]
    count: int | None = None
    landmarks: Mapping[str, Landmark] = field(default_factory=dict)
    map_frame: MapFrame = field(default_factory=MapFrame)
    is_route: bool = False
    survey: Mapping[str, Any] | None = None
