"""Judging a place by its distance from the truth, seen from above. See docs/evaluation.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Recognition

MAPPED_DEG = 40.0
ALONG_RAD = math.radians(20)
WRONG_M = 100.0  # nearer than this, a GPS truth is itself in doubt


@dataclass(frozen=True, slots=True)
class PlaceTrial:
    """`mapped`: a view was taken from about here, looking about this way.

    `first`: the best view was taken within the radius. `error_m` is the answer's, if it has a
    place, and is `right` within the radius.
    """

    true_xy: tuple[float, float]
    mapped: bool
    first: bool
    xy: tuple[float, float] | None = None
    error_m: float | None = None
    right: bool = False
    wrong: bool = False


class Viewpoints:
    """Where a database's views were taken. A truth is x, y and a yaw, which may be NaN."""

    def __init__(self, database: Database, radius_m: float) -> None:
        self._viewpoints, self._radius_m = database.viewpoints, radius_m
        self._known = np.flatnonzero(np.isfinite(self._viewpoints[:, 0]))
        self._tree = KDTree(self._viewpoints[self._known, :2])

    def near(self, truth: Array, turn_deg: float) -> Array:
        """The views from within the radius that are not known to look another way."""
        views = self._known[self._tree.query_ball_point(truth[:2], self._radius_m)]
        turned = np.cos(self._viewpoints[views, 3] - truth[2]) < math.cos(math.radians(turn_deg))
        return np.asarray(views[~turned])

    def best_view_m(self, truth: Array, answer: Recognition) -> float:
        """How far off the best view was taken: NaN if nobody knows, and infinite with none."""
        if not answer.candidates:
            return math.inf
        return math.dist(self._viewpoints[answer.candidates[0].view, :2], truth[:2])

    def is_along_the_way(self, truth: Array, view: int) -> bool:
        """Whether the view was taken straight ahead or behind, and so may share the far scene."""
        x, y, _, yaw, _ = self._viewpoints[view]
        bearing = math.atan2(y - truth[1], x - truth[0]) - truth[2]
        return abs(math.sin(bearing)) <= math.sin(ALONG_RAD) and math.cos(yaw - truth[2]) > 0

    def judge(self, truth: Array, answer: Recognition) -> PlaceTrial:
        true_xy, mapped = _xy(truth), bool(len(self.near(truth, MAPPED_DEG)))
        first = self.best_view_m(truth, answer) <= self._radius_m
        if answer.place is None:
            return PlaceTrial(true_xy, mapped, first)
        xy = _xy(answer.place.position)
        error_m = math.dist(xy, true_xy)
        right = error_m <= self._radius_m
        return PlaceTrial(
            true_xy, mapped, first, xy, error_m, right, error_m > WRONG_M and not right
        )


def truth_of(pose: Transform) -> Array:
    return np.array([*pose.translation[:2], math.atan2(pose.rotation[1, 2], pose.rotation[0, 2])])


def _xy(position: Array | Sequence[float]) -> tuple[float, float]:
    return float(position[0]), float(position[1])
