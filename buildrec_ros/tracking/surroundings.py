"""Which of the map's views lie round a position."""

import math

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.kalman import yaw_of

# A view shows much the same as a camera within about these.
ALIKE_M, ALIKE_RAD = 10.0, math.radians(30)
PLACE_M = 60.0
MIN_OVERLAP = 0.02
GPS_BLUNDER_M = 75.0  # a reading may be this far off, whatever it claims


class Surroundings:
    """`place_count` is roughly how many distinct ones the map has."""

    def __init__(self, database: Database) -> None:
        self._map_frame, viewpoints = database.map_frame, database.viewpoints
        self._views = np.flatnonzero(np.isfinite(viewpoints[:, 0]))
        self._xy, self._yaws = viewpoints[self._views, :2], viewpoints[self._views, 3]
        self._heights = viewpoints[self._views, 2]
        self.place_count = len(np.unique(self._xy // PLACE_M, axis=0))

    def __bool__(self) -> bool:
        """Whether the map says where any view was taken."""
        return bool(len(self._views))

    def visibility(self, map_from_camera: Transform, error_m: float) -> float:
        """From 0 to 1, how surely a camera about here looks at something mapped."""
        return float(self._overlap(map_from_camera, error_m).max())

    def views_like(self, map_from_camera: Transform, error_m: float, count: int) -> list[int]:
        """The views that a camera about here should resemble, best first."""
        overlap = self._overlap(map_from_camera, error_m)
        return self._first(-overlap, overlap > MIN_OVERLAP, count)

    def views_at(self, reading: Geotag, count: int) -> list[int]:
        """The views nearest to a GPS reading."""
        distances = self._distances(reading, self._xy)
        return self._first(distances, distances < _reach_m(reading), count)

    def height(self, x: float, y: float) -> float:
        """That of the nearest view."""
        return float(self._heights[np.linalg.norm(self._xy - (x, y), axis=1).argmin()])

    def allows(self, reading: Geotag, position: Array) -> bool:
        """Whether a receiver at this position could give the reading."""
        return bool(self._distances(reading, position[None, :2])[0] < _reach_m(reading))

    def _overlap(self, map_from_camera: Transform, error_m: float) -> Array:
        offsets = self._xy - map_from_camera.translation[:2]
        turns = (self._yaws - yaw_of(map_from_camera.rotation[:, 2]) + math.pi) % math.tau - math.pi
        chi2 = (offsets**2).sum(1) / (ALIKE_M**2 + error_m**2)
        return np.asarray(np.exp(-(chi2 + np.nan_to_num(turns / ALIKE_RAD, nan=1.0) ** 2) / 2))

    def _distances(self, reading: Geotag, xy: Array) -> Array:
        return np.asarray(np.linalg.norm(xy - self._map_frame.viewpoint_of(reading)[:2], axis=1))

    def _first(self, costs: Array, wanted: Array, count: int) -> list[int]:
        return self._views[wanted][np.argsort(costs[wanted], kind="stable")[:count]].tolist()


def _reach_m(reading: Geotag) -> float:
    return GPS_BLUNDER_M + 3 * reading.error_m
