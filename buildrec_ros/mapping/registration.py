"""Placing a second drive in a database's frame, by localising its key frames there.

Odometry drifts, so no one transform fits a whole drive. Each frame is placed from the fixes
nearest to it along the route, carried to it by the drive's own poses.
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

MIN_ANCHORS = 3
NEIGHBOURS = 8
MAX_REACH_M = 100.0
# Two poses agree within these, plus the share of the route between them that odometry may drift.
AGREE_M, AGREE_DEG = 0.5, 2.0
DRIFT_M_PER_M, DRIFT_DEG_PER_M = 0.05, 0.1
SMOOTHING_M = 5.0
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Fix:
    """A key frame that was localised: where the drive says it is, and where the database does."""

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
    fixes = [
        _Fix(at, pose, found[key.index])
        for (key, pose), at in zip(posed, route, strict=True)
        if key.index in found
    ]
    if not (conflict := target.conflict_with(drive)):
        agreeing = sum(_agree(fix.drive_from_camera, fix.map_from_camera, 0) for fix in fixes)
        if len(fixes) < MIN_ANCHORS:
            _log.warning("the drive does not overlap the database, so its poses go in unchecked")
        if len(fixes) < MIN_ANCHORS or 2 * agreeing >= len(fixes):
            return list(keys), drive
        conflict = f"its frame '{drive.frame_id}' is not the database's frame of that name"
    anchors = _confirmed(fixes)
    if len(anchors) < max(MIN_ANCHORS, len(fixes) / 2):
        raise InputError(
            f"cannot add the drive's poses: {conflict}, and it cannot be registered, since "
            f"{len(fixes)} of its {len(keys)} key frames were localised in the database and "
            f"{len(anchors)} of those agree with its own motion. Start the drive on mapped ground"
        )
    anchors_m = np.array([anchor.route_m for anchor in anchors])
    placed, errors = [], []
    for (key, pose), at in zip(posed, route, strict=True):
        near = [anchors[i] for i in _nearest(anchors_m, at)]
        if abs(near[0].route_m - at) <= MAX_REACH_M:
            estimate = _blend(near, pose, at)
            placed.append(replace(key, map_from_camera=estimate))
            if near[0].drive_from_camera is pose:
                errors.append(estimate.distance_to(near[0].map_from_camera))
    metres, degrees = np.sqrt(np.mean(np.square(errors), axis=0)).tolist()
    _log.warning(
        "registered the drive to '%s' at %d of its %d key frames, to %.2f m and %.2f degrees: %s",
        *(target.frame_id, len(anchors), len(keys), metres, degrees, conflict),
    )
    if lost := len(keys) - len(placed):
        _log.warning("left out %d key frames over %g m from any of those", lost, MAX_REACH_M)
    return placed, replace(
        target,
        alignment_error_m=metres,
        alignment_error_rad=np.radians(degrees).item(),
        repeatable=True,
    )


def _confirmed(fixes: Sequence[_Fix]) -> list[_Fix]:
    """The fixes that most of their neighbours predict. That drops one at a twin, or a bay off."""
    route = np.array([fix.route_m for fix in fixes])

    def votes(fix: _Fix) -> list[bool]:
        others = (fixes[i] for i in _nearest(route, fix.route_m) if fixes[i] is not fix)
        return [
            _agree(o.predict(fix.drive_from_camera), fix.map_from_camera, o.route_m - fix.route_m)
            for o in others
        ]

    return [fix for fix in fixes if 2 * sum(cast := votes(fix)) > len(cast)]


def _agree(a: Transform, b: Transform, travel_m: float) -> bool:
    metres, degrees = a.distance_to(b)
    near = metres <= AGREE_M + DRIFT_M_PER_M * abs(travel_m)
    return near and degrees <= AGREE_DEG + DRIFT_DEG_PER_M * abs(travel_m)


def _nearest(route: Array, at_m: float) -> Array:
    """The places in a sorted route of its few entries nearest to a point, nearest first."""
    middle = int(np.searchsorted(route, at_m))
    around = np.arange(max(0, middle - NEIGHBOURS), min(len(route), middle + NEIGHBOURS))
    return around[np.argsort(np.abs(route[around] - at_m), kind="stable")[:NEIGHBOURS]]


def _blend(anchors: Sequence[_Fix], drive_from_camera: Transform, at_m: float) -> Transform:
    """The mean of the anchors' predictions, of which the nearer count more."""
    predictions = [anchor.predict(drive_from_camera) for anchor in anchors]
    weights = [1 / (SMOOTHING_M**2 + (anchor.route_m - at_m) ** 2) for anchor in anchors]
    differences = [predictions[0].difference_to(each) for each in predictions]
    return predictions[0].moved(np.average(differences, axis=0, weights=weights))
