"""Which way is up, and how far below the camera the ground lies."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.mapping.reconstruction.graph import Zooms
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.scene import Scene

HELD_ERROR_RAD, PITCH_ERROR_RAD = np.radians(2), np.radians(12)
MAX_REACH_HEIGHTS = 6.0
HEIGHT_ERROR, SLOPE_ERROR = 0.02, 0.015
WINDOW_SHOTS = 8
MIN_GROUND_POINTS = 8
MAX_UNDERGROUND = 0.3  # points below the ground, for each on it
GROUND_ERROR, MAX_SCATTER = 0.04, 0.35
ROLLS_RAD = np.radians(np.arange(-30, 31))


def up_of(scene: Scene, shots: Array, readings: Readings) -> tuple[Array, float]:
    """The vertical of a piece and its error: by the mounting, or by how cameras are held.

    They roll little and move on the level. Filming sideways along a straight route leaves the
    pitch open, and then the ground tells it, if it is in view.
    """
    known = shots[np.isfinite(readings.ups[shots, 0])]
    if len(known):
        up = np.median(np.einsum("nij,nj->ni", scene.rotations[known], readings.ups[known]), 0)
        return up / np.linalg.norm(up), readings.up_error_rad
    right, down = scene.rotations[shots, :, 0], scene.rotations[shots, :, 1]
    steps = np.diff(scene.centres[shots], axis=0)
    level = right.T @ right / len(right) + steps.T @ steps / (np.sum(steps**2) + 1e-18)
    up = np.linalg.solve(level + 0.01 * np.eye(3), -down.mean(0))
    up /= np.linalg.norm(up)
    spreads, axes = np.linalg.eigh(level)
    if spreads[1] > 0.05:
        return up, HELD_ERROR_RAD
    offsets = _offsets(scene, shots)[0]
    tried = Rotation.from_rotvec(ROLLS_RAD[:, None] * axes[:, 2]).apply(up)
    support = [_ground(offsets[:: 1 + len(offsets) // 3000], each)[1] for each in tried]
    if max(support) < max(3 * MIN_GROUND_POINTS, 3 * np.median(support)):
        return up, PITCH_ERROR_RAD
    return tried[np.argmax(support)], HELD_ERROR_RAD


def ground_zooms(scene: Scene, readings: Readings) -> Zooms:
    """From the camera's height, wherever the ground shows beside or below the route."""
    zooms = Zooms.none(len(scene.shots))
    for piece in np.unique(scene.piece[scene.placed]):
        shots = np.flatnonzero(scene.piece == piece)
        up, (offsets, nearest) = up_of(scene, shots, readings)[0], _offsets(scene, shots)
        for start in range(0, len(shots), WINDOW_SHOTS):
            first, last = np.searchsorted(nearest, [start, start + WINDOW_SHOTS])
            height, support = _ground(offsets[first:last], up)
            if support >= MIN_GROUND_POINTS and readings.camera_height_m:
                middle = shots[nearest[(first + last) // 2]]
                zooms.values[middle] = np.log(readings.camera_height_m / height)
                zooms.errors[middle] = GROUND_ERROR * np.sqrt(1 + 2 * MIN_GROUND_POINTS / support)
        scatter = _scatter(zooms.values[shots], zooms.errors[shots])
        zooms.errors[shots] = np.maximum(zooms.errors[shots], scatter)
        if scatter > MAX_SCATTER:
            zooms.values[shots] = zooms.errors[shots] = np.nan
    return zooms


def _scatter(values: Array, errors: Array) -> float:
    """Of the heights from one to the next, as steps, hedges and bonnets may pass for the ground.

    A single height must rest on many points.
    """
    known = np.isfinite(values)
    if known.sum() < 2:
        return 0.0 if np.all(errors[known] < 1.2 * GROUND_ERROR) else np.inf
    return float(np.median(np.abs(np.diff(values[known]))))


def _offsets(scene: Scene, shots: Array) -> tuple[Array, Array]:
    """Each solid point from the nearest of the shots, and that one's rank, in the shots' order."""
    ids, counts = np.unique(scene.point_of[scene.observations(shots)], return_counts=True)
    points = scene.points[ids[scene.solid[ids] & (counts > 1)]]
    nearest = KDTree(scene.centres[shots]).query(points)[1]
    order = np.argsort(nearest, kind="stable")
    return (points - scene.centres[shots[nearest]])[order], nearest[order]


def _ground(offsets: Array, up: Array) -> tuple[float, float]:
    """The depth of the densest level with little below it, and how many points lie on that."""
    depths = -offsets @ up
    reaches = np.linalg.norm(offsets + depths[:, None] * up, axis=1) / np.maximum(depths, 1e-12)
    near = reaches < MAX_REACH_HEIGHTS
    if near.sum() < MIN_GROUND_POINTS:
        return 1.0, 0.0
    levels, errors = np.log(depths[near]), HEIGHT_ERROR + SLOPE_ERROR * reaches[near]
    tried = np.quantile(levels, np.linspace(0.3, 1, 100))
    misses = (levels - tried[:, None]) / errors
    closeness = np.exp(-(misses**2) / 2)
    support = closeness.sum(1)
    support *= np.sum(misses > 3, 1) < MAX_UNDERGROUND * support
    best = np.argmax(closeness @ errors**-2.0 * (support > 0))
    level = np.average(levels, weights=closeness[best] / errors**2)
    return float(np.exp(level)), float(support[best])
