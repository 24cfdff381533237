"""Judging each frame's track against whatever truth the frame has. See docs/evaluation.md."""

import math
from dataclasses import dataclass, replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.evaluation.places import MAPPED_DEG, WRONG_M, Viewpoints, truth_of
from buildrec_ros.evaluation.recovery import JUMP_M, JUMP_SPEED_M_S
from buildrec_ros.evaluation.trials import CHI2_95_3D, Tolerance
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.estimation.kalman import yaw_of
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.timeline import Order
from buildrec_ros.tracking.track import State
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

CHI2_95_2D = 5.9915


@dataclass(frozen=True, slots=True)
class TrackError:
    """Sizes in metres, along and across the way that the base faces. A geotag has no height."""

    metres: float
    along_m: float
    across_m: float
    height_m: float | None
    covered: bool
    right: bool
    wrong: bool


@dataclass(frozen=True, slots=True)
class TrackTrial:
    """`step_m` of route led to this frame, unless it `begins` a run or follows a kidnapping.

    `gps_m` is the track's distance from the reading.
    """

    state: State
    xy: tuple[float, ...] | None
    true_xy: tuple[float, ...] | None = None
    odometry_xy: tuple[float, ...] | None = None
    begins: bool = True
    step_m: float = 0.0
    step_s: float = 0.0
    mapped: bool = False
    error: TrackError | None = None
    gps_m: float | None = None
    time_ms: float = 0.0


class TrackJudge:
    """Takes a recording's frames in order. It uses their true poses only with `use_poses`."""

    def __init__(self, database: Database, tolerance: Tolerance, use_poses: bool = True) -> None:
        self._frame, self._tolerance, self._use_poses = database.map_frame, tolerance, use_poses
        self._viewpoints = Viewpoints(database, tolerance.radius_m)
        self._last: tuple[int, TrackTrial] | None = None

    def __call__(self, photo: Photo, step: Step) -> TrackTrial:
        track, odometry = step.track.pose, step.frame.odometry
        trial = TrackTrial(
            step.track.state,
            _xy(track.map_from_base.translation) if track else None,
            odometry_xy=_xy(odometry.translation) if odometry else None,
            time_ms=step.recognition.time_ms,
        )
        if photo.map_from_camera and self._use_poses:
            trial = self._by_pose(trial, photo.map_from_camera, step)
        elif photo.geotag and self._frame.origin:
            trial = self._by_geotag(trial, self._frame.viewpoint_of(photo.geotag), step)
        if trial.xy and photo.gps and self._frame.origin:
            reading = self._frame.viewpoint_of(photo.gps)
            trial = replace(trial, gps_m=math.dist(trial.xy, reading[:2]))
        if self._last and step.order in (Order.NEXT, Order.LATE):
            step_s = abs(step.frame.stamp_ns - self._last[0]) / 1e9
            trial = _following(self._last[1], trial, step_s, exact=photo.geotag is None)
        self._last = step.frame.stamp_ns, trial
        return trial

    def _by_pose(self, trial: TrackTrial, map_from_camera: Transform, step: Step) -> TrackTrial:
        base = map_from_camera @ (step.frame.base_from_camera or LOOKING_AHEAD).inverse()
        right_m, wrong_m = self._tolerance.radius_m, WRONG_M
        if step.recognition.pose:
            right_m = wrong_m = self._tolerance.position_m
        error = _error(step, base.translation, 0.0, right_m, wrong_m)
        mapped = bool(len(self._viewpoints.near(truth_of(map_from_camera), MAPPED_DEG)))
        return replace(trial, true_xy=_xy(base.translation), mapped=mapped, error=error)

    def _by_geotag(self, trial: TrackTrial, viewpoint: Array, step: Step) -> TrackTrial:
        error = _error(step, viewpoint[:2], viewpoint[4], self._tolerance.radius_m, WRONG_M)
        mapped = bool(len(self._viewpoints.near(viewpoint[[0, 1, 3]], MAPPED_DEG)))
        return replace(trial, true_xy=_xy(viewpoint), mapped=mapped, error=error)


def _error(
    step: Step, truth: Array, truth_error_m: float, right_m: float, wrong_m: float
) -> TrackError | None:
    if not (pose := step.track.pose):
        return None
    size, yaw = len(truth), yaw_of(pose.map_from_base.rotation[:, 0])
    offset = truth - pose.map_from_base.translation[:size]
    spread = pose.covariance[:size, :size] + truth_error_m**2 * np.eye(size)
    metres, turned = math.hypot(*offset), complex(*offset[:2]) * np.exp(-1j * yaw)
    return TrackError(
        metres,
        abs(float(turned.real)),
        abs(float(turned.imag)),
        abs(float(offset[2])) if size == 3 else None,
        bool(offset @ np.linalg.solve(spread, offset) <= (CHI2_95_3D if size == 3 else CHI2_95_2D)),
        right=metres <= right_m,
        wrong=metres > max(right_m, wrong_m),
    )


def _following(before: TrackTrial, trial: TrackTrial, step_s: float, exact: bool) -> TrackTrial:
    """The route is measured by the truth, or else by odometry or the track itself."""
    true_m, wheel_m, track_m = (
        math.dist(a, b) if a and b else None
        for a, b in (
            (before.true_xy, trial.true_xy),
            (before.odometry_xy, trial.odometry_xy),
            (before.xy, trial.xy),
        )
    )
    possible_m = JUMP_SPEED_M_S * step_s
    if true_m is None:
        steps = [each for each in (wheel_m, track_m) if each is not None and each <= possible_m]
        return replace(trial, begins=False, step_m=steps[0] if steps else 0.0, step_s=step_s)
    tolerance_m = JUMP_M if exact else WRONG_M / 2
    if true_m > tolerance_m + (possible_m if wheel_m is None else min(wheel_m, possible_m)):
        return trial
    return replace(trial, begins=False, step_m=true_m, step_s=step_s)


def _xy(position: Array) -> tuple[float, ...] | None:
    return tuple(position[:2].tolist()) if np.isfinite(position[:2]).all() else None
