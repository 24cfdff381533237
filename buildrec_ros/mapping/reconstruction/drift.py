"""How wrong each step of the route may be, and what that adds up to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.mapping.reconstruction.graph import UNKNOWN_ZOOM, Edge, Route
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.growth import MIN_SUPPORT
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene

# A step's error is the first term, plus the second over the root of the points that tie it.
TURN_ERROR_RAD = np.radians(0.06), np.radians(0.8)
SHIFT_ERROR = 0.005, 0.1
ZOOM_ERROR = 0.003, 0.1
TURN_SHARE = 0.01  # of a turn, which the focal length's error adds


def chain(scene: Scene) -> Iterator[Edge]:
    """The step to each shot from its parent."""
    ties = scene.ties()
    for shot in scene.placed.tolist():
        if (parent := int(scene.parent[shot])) != NONE:
            step = scene.pose(parent).inverse() @ scene.pose(shot)
            error_rad, error, zoom_error = (
                least + each / np.sqrt(max(ties[shot], MIN_SUPPORT))
                for least, each in (TURN_ERROR_RAD, SHIFT_ERROR, ZOOM_ERROR)
            )
            error_rad += TURN_SHARE * np.linalg.norm(step.rotation_vector)
            zoom_error = zoom_error if ties[shot] >= MIN_SUPPORT else UNKNOWN_ZOOM
            yield Edge(parent, shot, step, error_rad, error, zoom_error)


def remeasured(scene: Scene, edges: Sequence[Edge]) -> Iterator[Edge]:
    """The edges as the shots now lie."""
    for edge in edges:
        if NONE not in scene.piece[[edge.earlier, edge.later]]:
            step = scene.pose(edge.earlier).inverse() @ scene.pose(edge.later)
            yield replace(edge, step=step, zoom=0.0)


def pose_errors(scene: Scene, shots: Array, routes: Sequence[Route], readings: Readings) -> Array:
    """Metres and radians for the shots of a piece, once each route is laid on it as a whole.

    A position bounds the error of the shots beside it.
    """
    centres = scene.centres[shots] - scene.centres[shots].mean(0)
    axes = np.hstack(list(scene.rotations[shots]))
    shifts, turns = [], []
    for route in routes:
        turn = Rotation.align_vectors(axes.T, np.hstack(list(route.rotations[shots])).T)[0]
        shifts.append(turn.apply(route.centres[shots] - route.centres[shots].mean(0)) - centres)
        own = Rotation.from_matrix(route.rotations[shots] @ scene.rotations[shots].swapaxes(1, 2))
        turns.append((turn * own).as_rotvec())
    misses = np.array(shifts)
    errors_m = _largest(misses)
    if len(located := np.flatnonzero(readings.located[shots])):
        after = np.searchsorted(located, np.arange(len(shots)))
        for side in (after - 1, after):
            beside = located[np.clip(side, 0, len(located) - 1)]
            bound = np.hypot(
                readings.errors_m[shots[beside], 0], _largest(misses - misses[:, beside])
            )
            errors_m = np.minimum(errors_m, bound)
    return np.c_[errors_m, _largest(np.array(turns))]


def _largest(samples: Array) -> Array:
    """Each shot's root mean square along its worst axis."""
    return np.sqrt(np.mean(samples**2, 0).max(1))
