"""The frame that a database's positions are in, and where it lies on the Earth."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.geodesy import Geotag, Origin, east_north_up, geodetic
from buildrec_ros.geometry.transform import Transform


@dataclass(frozen=True)
class MapFrame:
    """The frame of the views' poses, and how well they were aligned to it.

    Poses that are not `metric` agree with each other but have no scale. `alignment_error_m` and
    `alignment_error_rad` are standard deviations. `repeatable` is false for a frame such as
    odometry's, which means something else in every recording. A map on the Earth has an `origin`,
    and its x axis is `yaw_rad` counter-clockwise from east.
    """

    frame_id: str = "map"
    metric: bool = True
    alignment_error_m: float = 0.0
    alignment_error_rad: float = 0.0
    origin: Origin | None = None
    repeatable: bool = True
    yaw_rad: float = 0.0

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
        if other.origin and self.yaw_rad != other.yaw_rad:
            return "their frame and the database's point different ways on the Earth"
        return ""

    def viewpoint_of(self, geotag: Geotag) -> Array:
        """x, y, z, yaw and error in metres. The yaw is NaN if unknown, and all off the Earth."""
        return np.asarray(self.viewpoints_of(geotag.row[None])[0])

    def viewpoints_of(self, geotags: Array) -> Array:
        """The same for rows of `Geotag.row`."""
        if self.origin is None:
            return np.full((len(geotags), 5), np.nan)
        positions = east_north_up(geotags[:, :3], self.origin)[0] @ self._earth_from_map
        yaws = np.radians(90 - geotags[:, 3]) - self.yaw_rad
        return np.column_stack([positions, (yaws + np.pi) % math.tau - np.pi, geotags[:, 4]])

    def geotag_of(self, position: ArrayLike, yaw_rad: float = math.nan) -> Geotag | None:
        """Where a position in the map lies on the Earth, if the map does."""
        if self.origin is None:
            return None
        on_earth = self._earth_from_map @ np.asarray(position, float)
        latitude, longitude, altitude = geodetic(on_earth[None], self.origin)[0].tolist()
        heading = (90 - math.degrees(yaw_rad + self.yaw_rad)) % 360
        return Geotag(latitude, longitude, altitude, None if math.isnan(heading) else heading)

    @property
    def _earth_from_map(self) -> Array:
        return Transform.from_rotation_vector((0, 0, self.yaw_rad)).rotation
