"""The facts that a database holds, and the form in which sources deliver them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform


@dataclass(frozen=True)
class Landmark:
    """A building or place. `location` is in the database's map frame."""

    id: str
    name: str = ""
    location: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class MapFrame:
    """The frame of the views' poses, and how well they were aligned to it.

    Poses that are not `metric` agree with each other but have no scale. `alignment_error_m` and
    `alignment_error_rad` are standard deviations. `origin` is the latitude, longitude and altitude
    of an east-north-up frame. `repeatable` is false for a frame such as odometry's, which means
    something else in every recording.
    """

    frame_id: str = "map"
    metric: bool = True
    alignment_error_m: float = 0.0
    alignment_error_rad: float = 0.0
    origin: tuple[float, float, float] | None = None
    repeatable: bool = True

    def conflict_with(self, other: "MapFrame") -> str:
        """Why poses in the other frame cannot be mixed with this database's, or "" if they can."""
        if self.frame_id != other.frame_id:
            return f"they are in frame '{other.frame_id}' and the database is in '{self.frame_id}'"
        if not (self.metric and other.metric):
            return "poses without a scale have no frame in common"
        if not other.repeatable:
            return f"frame '{other.frame_id}' starts anew in every recording"
        if other.origin and self.origin != other.origin:
            return f"their origin is {other.origin} and the database's is {self.origin}"
        return ""


@dataclass(frozen=True)
class View:
    """A stored model view. `camera` fits the stored image, whose width and height are `size`."""

    name: str
    landmark: str
    size: tuple[int, int]
    camera: Camera | None = None
    map_from_camera: Transform | None = None

    @property
    def map_from_lens(self) -> Transform | None:
        """The pose from which a calibrated view's rays start."""
        if not (self.camera and self.map_from_camera):
            return None
        return self.map_from_camera @ Transform(np.eye(3), np.array(self.camera.lens_offset))


@dataclass(frozen=True)
class Photo:
    """A photograph or frame with all that its source knows of it.

    `load` decodes the pixels or raises ImageError, on any thread. For a query, `landmark` and
    `map_from_camera` are the ground truth: "" is no known landmark, and None is not labelled.
    `guessed_from` names the file or folder that `landmark` was made up from, if nobody chose it.
    """

    name: str
    load: Callable[[], Image]
    landmark: str | None = None
    camera: Camera | None = None
    map_from_camera: Transform | None = None
    stamp_ns: int | None = None
    guessed_from: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Source:
    """Photographs, to be iterated once. `landmarks` holds those with a name or a location."""

    photos: Iterable[Photo]
    count: int | None = None
    landmarks: Mapping[str, Landmark] = field(default_factory=dict)
    map_frame: MapFrame = MapFrame()
