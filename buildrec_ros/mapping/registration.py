"""Placing a second drive in a database's frame, by localising its key frames there.

Odometry drifts, so no one transform fits a whole drive. Each frame is placed from the control
points nearest to it along the route, carried to it by the drive's own poses.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import MapFrame
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.keyframes import KeyFrame
from buildrec_ros.mapping.stretches import route_m

MIN_LOCALISED = 3
NEIGHBOURS = 8
MAX_REACH_M = 100.0
# Two poses agree within these, plus the share of the route between them that odometry may drift.
AGREE_M, AGREE_DEG = 0.5, 2.0
DRIFT_M_PER_M, DRIFT_DEG_PER_M = 0.05, 0.1
SMOOTHING_M = 5.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Control:
    """A control point: a key frame as the drive places it, and as the database does."""

    route_m: float
    drive_from_camera: Transform
    map_from_camera: Transform

    def predict(self, drive_from_camera: Transform) -> Transform:
        return self.map_from_camera @ self.drive_from_camera.inverse() @ drive_from_camera


def register(
    keys: Sequence[KeyFrame], found: Mapping[int, Transform], drive: MapFrame, target: MapFrame
) -> tuple[list[KeyFrame], MapFrame]:
    """The key frames with poses in `target`, and that frame with the error of this alignment.

    `found` has the poses that the database gives, by the frames' index. Two recordings may call
    different frames `map`, so even poses in the frame of the right name are checked.
    """
    route = route_m(keys)
    posed = [(key, key.map_from_camera) for key in keys if key.map_from_camera]
    controls = [
        _Control(at, pose, found[key.index])
        for (key, pose), at in zip(posed, route, strict=True)
        if key.index in found
    ]
    if not (conflict := target.conflict_with(drive)):
        agreeing = sum(
            _agree(control.drive_from_camera, control.map_from_camera, 0) for control in controls
        )
        if len(controls) < MIN_LOCALISED:
            _log.warning("the drive does not overlap the database, so its poses go in unchecked")
        if len(controls) < MIN_LOCALISED or 2 * agreeing >= len(controls):
            return list(keys), drive
        conflict = f"its frame '{drive.frame_id}' is not the database's frame of that name"
    inliers = _confirmed(controls)
    if len(inliers) < max(MIN_LOCALISED, len(controls) / 2):
        raise InputError(
            f"cannot add the drive's poses: {conflict}, and it cannot be registered, since "
            f"{len(controls)} of its {len(keys)} key frames were localised in the database and "
            f"{len(inliers)} of those agree with its own motion. Start the drive on mapped ground"
        )
    inliers_m = np.array([inlier.route_m for inlier in inliers])
    placed, errors = [], []
    for (key, pose), at in zip(posed, route, strict=True):
        near = [inliers[i] for i in _nearest(inliers_m, at)]
        if abs(near[0].route_m - at) <= MAX_REACH_M:
            estimate = _blend(near, pose, at)
            placed.append(replace(key, map_from_camera=estimate))
            if near[0].drive_from_camera is pose:
                errors.append(estimate.distance_to(near[0].map_from_camera))
    metres, degrees = np.sqrt(np.mean(np.square(errors), axis=0)).tolist()
    _log.warning(
        "registered the drive to '%s' at %d of its %d key frames, to %.2f m and %.2f degrees: %s",
        *(target.frame_id, len(inliers), len(keys), metres, degrees, conflict),
    )
    if lost := len(keys) - len(placed):
        _log.warning("left out %d key frames over %g m from any of those", lost, MAX_REACH_M)
    return placed, replace(
        target,
        alignment_error_m=metres,
        alignment_error_rad=np.radians(degrees).item(),
        repeatable=True,
    )


def _confirmed(controls: Sequence[_Control]) -> list[_Control]:
    """Those that most of their neighbours predict. That drops one at a twin, or a bay off."""
    route = np.array([control.route_m for control in controls])

    def votes(control: _Control) -> list[bool]:
        others = (
            controls[i] for i in _nearest(route, control.route_m) if controls[i] is not control
        )
        return [
            _agree(
                o.predict(control.drive_from_camera),
                control.map_from_camera,
                o.route_m - control.route_m,
            )
            for o in others
        ]

    return [control for control in controls if 2 * sum(cast := votes(control)) > len(cast)]


def _agree(a: Transform, b: Transform, travel_m: float) -> bool:
    metres, degrees = a.distance_to(b)
    near = metres <= AGREE_M + DRIFT_M_PER_M * abs(travel_m)
    return near and degrees <= AGREE_DEG + DRIFT_DEG_PER_M * abs(travel_m)


def _nearest(route: Array, at_m: float) -> Array:
    """The indices in a sorted route of its few entries nearest to a point, nearest first."""
    middle = int(np.searchsorted(route, at_m))
    around = np.arange(max(0, middle - NEIGHBOURS), min(len(route), middle + NEIGHBOURS))
    return around[np.argsort(np.abs(route[around] - at_m), kind="stable")[:NEIGHBOURS]]


def _blend(inliers: Sequence[_Control], drive_from_camera: Transform, at_m: float) -> Transform:
    """The mean of the inliers' predictions, of which the nearer count more."""
    predictions = [inlier.predict(drive_from_camera) for inlier in inliers]
    weights = [1 / (SMOOTHING_M**2 + (inlier.route_m - at_m) ** 2) for inlier in inliers]
    differences = [predictions[0].difference_to(each) for each in predictions]
    return predictions[0].moved(np.average(differences, axis=0, weights=weights))
