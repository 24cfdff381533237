"""What one frame says of the base, in the form in which the tracker weighs it."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.geometry.transform import Transform, base_pose
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.result import Candidate, Place, Pose, Recognition
from buildrec_ros.tracking.estimation.kalman import PoseFilter, yaw_of

POSE_ODDS = 1e5  # a pose has passed its own checks
TWIN_LOG_ODDS = 0.0
MIN_LOG_ODDS, MAX_ODDS = -4.0, 1e3
# A likeness means more where it was expected than wherever it may turn up: by at most this, and by
# no more than the map has other places for it to turn up at.
EXPECTED_GAIN = 60.0
NEAR_VIEW_M = 3.0
MIN_PLACE_ERROR_M = 5.0
# A street looks much the same from further along it, and a lens unlike the map's matches views that
# all lie ahead or behind. These are in a place's `error_m`, along and across the line of sight.
OWN_ERROR, SHARED_ERROR = (1.3, 0.9), (1.1, 0.35)
PLACE_TILT_RAD, PLACE_YAW_RAD = math.radians(3), math.radians(15)
MIN_HINT_ERRORS = np.array([2.0, 2.0, 2.0, *np.radians([2, 2, 15])])
MIN_POSE_ERROR = np.repeat([0.002, 1e-4], 3)


class Kind(Enum):
    """How closely an observation, or a hypothesis, pins the base down."""

    LANDMARK = auto()
    """In view of a landmark, in a map that has no positions."""
    PLACE = auto()
    POSE = auto()


WORST_ERROR = {Kind.POSE: (4.0, 10.0), Kind.PLACE: (60.0, 90.0)}  # metres and degrees


@dataclass(frozen=True, eq=False)
class Observation:
    """`odds` are against "somewhere else". `view` is the best view of the `landmark` shown.

    `covariance` leaves out `map_covariance`, which all observations there share. A pose
    `is_extrapolated` if it lies far from that view. A place has a `gain` where it was expected.
    """

    kind: Kind
    odds: float
    view: int
    landmark: str
    map_from_base: Transform
    covariance: Array
    map_covariance: Array
    is_extrapolated: bool = False
    gain: float = 1.0

    def explains(self, map_from_base: Transform) -> bool:
        """Whether a base there might see this, if the observation is as far off as any is."""
        metres, degrees = self.map_from_base.distance_to(map_from_base)
        return metres < WORST_ERROR[self.kind][0] and degrees < WORST_ERROR[self.kind][1]


def observations_of(
    result: Recognition, base_from_camera: Transform, database: Database, place_count: int
) -> list[Observation]:
    """The pose and its rivals, or else the places. With no positions, the landmarks that match."""
    if not place_count:
        return [_of_landmark(each) for each in result.candidates if each.verified]
    likely = [place for place in result.places if place.log_odds > MIN_LOG_ODDS]
    seen = [_of_place(place, base_from_camera, database) for place in likely]
    if not result.pose:
        return [replace(each, gain=min(EXPECTED_GAIN, place_count)) for each in seen]
    pose = of_pose(result.pose, result.candidates[0].view, base_from_camera, database)
    # A twin would give a pose as well, so it keeps its share of the odds.
    return [pose] + [
        replace(each, odds=POSE_ODDS * place.probability / likely[0].probability)
        for place, each in zip(likely[1:], seen[1:], strict=True)
        if place.log_odds > TWIN_LOG_ODDS and not each.explains(pose.map_from_base)
    ]


def of_pose(pose: Pose, view: int, base_from_camera: Transform, database: Database) -> Observation:
    own = pose.covariance - pose.map_covariance + np.diag(MIN_POSE_ERROR**2)
    base, covariance = base_pose(pose.map_from_camera, own, base_from_camera)
    of_map = base_pose(pose.map_from_camera, pose.map_covariance, base_from_camera)[1]
    is_far = (
        math.dist(pose.map_from_camera.translation, database.viewpoints[view, :3]) > NEAR_VIEW_M
    )
    name = _name(view, database)
    return Observation(Kind.POSE, POSE_ODDS, view, name, base, covariance, of_map, is_far)


def of_hint(pose: BasePose, height_m: float) -> PoseFilter:
    """A level pose at this height, no surer than a click on a map can be."""
    variances = np.fmax(pose.covariance.diagonal() * [1, 1, 0, 0, 0, 1], MIN_HINT_ERRORS**2)
    (x, y, _), yaw = pose.map_from_base.translation, yaw_of(pose.map_from_base.rotation[:, 0])
    level = Transform.from_rotation_vector((0, 0, yaw), (x, y, height_m))
    return PoseFilter.at(level, np.diag(variances))


def _of_place(place: Place, base_from_camera: Transform, database: Database) -> Observation:
    """The base is taken to be level. Where the views have no heading, it may face any way."""
    yaw, yaw_error = place.yaw - yaw_of(base_from_camera.rotation[:, 2]), PLACE_YAW_RAD
    if math.isnan(yaw):
        yaw, yaw_error = 0.0, math.pi
    base = Transform.from_rotation_vector((0, 0, yaw), place.position)
    base = base @ Transform(np.eye(3), -base_from_camera.translation)
    error_m = max(place.error_m, MIN_PLACE_ERROR_M)
    own, shared = np.zeros((2, 6, 6))
    own[2:, 2:] = np.diag([error_m, PLACE_TILT_RAD, PLACE_TILT_RAD, yaw_error]) ** 2
    own[:2, :2] = error_m**2 * _ellipse(*OWN_ERROR, place.yaw)
    shared[:2, :2] = error_m**2 * _ellipse(*SHARED_ERROR, place.yaw)
    odds, name = math.exp(min(place.log_odds, math.log(MAX_ODDS))), _name(place.view, database)
    return Observation(Kind.PLACE, odds, place.view, name, base, own, shared)


def _ellipse(along: float, across: float, yaw: float) -> Array:
    if math.isnan(yaw):
        return (along**2 + across**2) / 2 * np.eye(2)
    sight = math.cos(yaw), math.sin(yaw)
    return across**2 * np.eye(2) + (along**2 - across**2) * np.outer(sight, sight)


def _of_landmark(candidate: Candidate) -> Observation:
    odds = candidate.posterior / max(1 - candidate.posterior, 1 / MAX_ODDS)
    nowhere = Transform.identity(), np.eye(6), np.zeros((6, 6))
    return Observation(Kind.LANDMARK, odds, candidate.view, candidate.landmark.id, *nowhere)


def _name(view: int, database: Database) -> str:
    return database.landmarks[database.labels[view]].id
