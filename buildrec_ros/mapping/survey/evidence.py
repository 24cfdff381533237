"""Gathering the shots' odometry and positions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import MapFrame, Photo
from buildrec_ros.geometry.geodesy import east_north_up
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Pose
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

SLOPE_RAD, LOCALISED_RAD = np.radians(3), np.radians(0.3)
LOCALISED_ERROR_M, LOCALISED_ALIKE = 0.02, 5
VERTICAL_ERRORS, NO_ALTITUDE_M = 1.5, 1000.0
WANDER_S, WANDER_PHOTOGRAPHS = 60.0, 2.0  # over which a receiver's error stays much the same
STEADY_ERROR_M = 0.3  # the part of it that does not wander, which is all of RTK's
CURVE_ERROR = 0.03  # of the way from the last fix, as the route between two is no straight line


def own_readings(photos: Sequence[Photo], camera_height_m: float | None) -> Readings:
    """What the robot knows of itself: its odometry and its camera's mounting."""
    ups, nowhere = np.full((len(photos), 3), np.nan), np.full((len(photos), 3), np.nan)
    odometry: list[Transform | None] = []
    for at, photo in enumerate(photos):
        offset = np.array(photo.camera.lens_offset if photo.camera else (0.0, 0, 0))
        base_from_lens = (photo.base_from_camera or LOOKING_AHEAD) @ Transform(np.eye(3), offset)
        odometry.append(photo.odom_from_base and photo.odom_from_base @ base_from_lens)
        if photo.base_from_camera:
            ups[at] = photo.base_from_camera.rotation[2]
    shared = np.ones(len(photos))
    return Readings(odometry, ups, SLOPE_RAD, nowhere, nowhere.copy(), shared, camera_height_m)


def earth_frame(photos: Sequence[Photo]) -> MapFrame:
    """East, north and up about the middlemost geotag, if there is any."""
    rows = [photo.geotag.row[:3] for photo in photos if photo.geotag]
    return MapFrame(origin=east_north_up(np.array(rows))[1] if rows else None)


def with_geotags(
    readings: Readings, photos: Sequence[Photo], frame: MapFrame, antenna: Array
) -> Readings:
    nothing = np.full(5, np.nan)
    tags = np.array([photo.geotag.row if photo.geotag else nothing for photo in photos])
    fixes = np.array([photo.gps.row if photo.gps else nothing for photo in photos])
    tagged, both = np.isfinite(tags[:, 0]), np.isfinite(tags[:, 0] + fixes[:, 0])
    if not (frame.origin and tagged.any()):
        return readings
    positions, stated = np.full((len(photos), 3), np.nan), tags[:, 4]
    positions[tagged], errors = frame.viewpoints_of(tags[tagged])[:, :3], stated.copy()
    if both.any():
        since_fix = (positions[both] - frame.viewpoints_of(fixes[both])[:, :3])[:, :2]
        errors[both] = np.hypot(stated[both], CURVE_ERROR * np.linalg.norm(since_fix, axis=1))
    vertical = np.where(np.isfinite(tags[:, 2]), VERTICAL_ERRORS * errors, NO_ALTITUDE_M)
    alike = np.full(len(photos), WANDER_PHOTOGRAPHS)
    if all(photo.stamp_ns is not None for photo in photos):
        times = np.array([photo.stamp_ns for photo in photos]) / 1e9
        known = np.sort(times[tagged])
        alike = np.diff(np.searchsorted(known, times[:, None] + [-WANDER_S / 2, WANDER_S / 2]))[
            :, 0
        ]
    alike = np.clip(alike, 1, max(tagged.sum() / 3, 1))
    shared = 1 + (alike - 1) * np.maximum(1 - STEADY_ERROR_M / stated, 0) ** 2
    errors_m = np.c_[errors, errors, vertical]
    return replace(readings, positions=positions, errors_m=errors_m, shared=shared, antenna=antenna)


def with_positions(readings: Readings, known: Mapping[int, Sequence[float]]) -> Readings:
    """`known` has x, y, z and the error of some shots. They take the place of those shots' own."""
    positions, errors = readings.positions.copy(), readings.errors_m.copy()
    shared = readings.shared.copy()
    for shot, (*position, error_m) in known.items():
        positions[shot], errors[shot], shared[shot] = position, error_m, 1
    return replace(readings, positions=positions, errors_m=errors, shared=shared)


def with_localised(readings: Readings, found: Mapping[int, Pose]) -> Readings:
    """`found` are the poses that a database gives some shots. Their errors are much the same."""
    ups = np.full_like(readings.ups, np.nan)
    ups[list(found)] = [pose.map_from_camera.rotation[2] for pose in found.values()]
    known = {}
    for shot, pose in found.items():
        variance = np.linalg.eigvalsh((pose.covariance - pose.map_covariance)[:3, :3])[-1]
        known[shot] = *pose.map_from_camera.translation, np.sqrt(LOCALISED_ERROR_M**2 + variance)
    located = with_positions(replace(readings, ups=ups, up_error_rad=LOCALISED_RAD), known)
    return replace(located, shared=located.shared * min(len(found), LOCALISED_ALIKE))
