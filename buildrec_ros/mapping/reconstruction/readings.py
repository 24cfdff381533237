"""What is known of the shots besides their pixels, and what it says of the route."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.reconstruction.graph import UNKNOWN_ZOOM, Edge, Zooms
from buildrec_ros.mapping.reconstruction.visual.adjustment import Motion
from buildrec_ros.mapping.reconstruction.visual.growth import MIN_SUPPORT
from buildrec_ros.mapping.reconstruction.visual.scene import NONE, Scene

ODOMETRY_ERROR, ODOMETRY_NOISE_M, ODOMETRY_TURN_ERROR = 0.02, 0.01, 0.05
ODOMETRY_RAD_PER_M, BUMP_RAD = np.radians(0.1), np.radians(0.5)
MIN_STEP_M = 0.05
MAX_SPEED_MPS = 40.0
OUT_OF_SIGHT_M, OUT_OF_SIGHT_DEG = 5.0, 30.0
RICH_FEATURES = 150
MEETING_M, MEETING_ERRORS = 30.0, 4.0
CHORD_ERRORS = 12.0  # how far apart two positions are to be, to give a scale
MAX_CHORD_ERROR = 2.0
USUAL_MISS_ERRORS = 2.0
OUTLIERS_S = 20.0  # a receiver may be wrong for half of this


@dataclass(frozen=True)
class Readings:
    """A row for each shot, NaN or None where it is not known.

    `odometry` is `odom_from_camera`, and `ups` is the map's z axis in the optical frame.
    `positions` are in the map, with `errors_m` along its axes. `shared` says of each position how
    many readings have the same error, since a receiver's wanders slowly. `antenna` is in the
    optical frame.
    """

    odometry: list[Transform | None]
    ups: Array
    up_error_rad: float
    positions: Array
    errors_m: Array
    shared: Array
    camera_height_m: float | None = None
    antenna: Array = field(default_factory=lambda: np.zeros(3))

    def antennas(self, scene: Scene, shots: Array) -> Array:
        """Where the scene has the points that the positions are of."""
        return scene.centres[shots] + scene.rotations[shots] @ self.antenna

    def misses(self, scene: Scene, shots: Array) -> Array:
        """How far those lie from the positions, seen from above."""
        return np.hypot(*(self.antennas(scene, shots) - self.positions[shots])[:, :2].T)

    def may_meet(self, a: int, b: int) -> bool:
        """Whether the positions, if there are any, let two shots show one place."""
        reach_m = MEETING_M + MEETING_ERRORS * np.hypot(*self.errors_m[[a, b], 0])
        return not np.linalg.norm(self.positions[a, :2] - self.positions[b, :2]) > reach_m

    @property
    def located(self) -> Array:
        return np.isfinite(self.positions[:, 0])

    @property
    def weighed_errors_m(self) -> Array:
        """The errors with which the positions count as if they were independent."""
        return self.errors_m * np.sqrt(self.shared)[:, None]


def odometry_steps(scene: Scene, readings: Readings) -> Iterator[tuple[int, int, Transform]]:
    """Each shot's parent, the shot, and the step between them by odometry."""
    for shot in scene.placed.tolist():
        parent = int(scene.parent[shot])
        if parent != NONE and (step := _step(scene, readings, parent, shot)):
            yield parent, shot, step


def odometry_zooms(scene: Scene, readings: Readings) -> Zooms:
    zooms = Zooms.none(len(scene.shots))
    for parent, shot, step in odometry_steps(scene, readings):
        metres = np.linalg.norm(step.translation)
        units = np.linalg.norm(scene.centres[shot] - scene.centres[parent])
        if metres > MIN_STEP_M and units:
            zooms.values[shot], zooms.errors[shot] = np.log(metres / units), _error(step) / metres
    return zooms


def odometry_motions(scene: Scene, readings: Readings, zoom: float) -> Iterator[Motion]:
    """The length and the turn of each step apart, so that a wrong mounting spoils only the turn."""
    for parent, shot, step in odometry_steps(scene, readings):
        seen = (scene.pose(parent).inverse() @ scene.pose(shot)).translation
        shift = zoom * np.linalg.norm(step.translation) * seen / (np.linalg.norm(seen) or 1)
        yield Motion(parent, shot, Transform(step.rotation, shift), error_m=_error(step))
        yield Motion(parent, shot, step, error_rad=_error_rad(step))


def bridges(scene: Scene, readings: Readings) -> list[Edge]:
    """Odometry over the breaks that it explains: the camera went out of sight, or saw little.

    Rich views that it puts together and that have nothing in common show that the robot was
    carried. So do wheels that stand still while the picture changes.
    """

    def rolls(shot: int) -> bool:
        step = _step(scene, readings, shot - 1, shot)
        return bool(step and np.linalg.norm(step.translation) > MIN_STEP_M)

    edges = []
    for earlier, later in pairwise(scene.placed.tolist()):
        if scene.parent[later] == NONE and (step := _step(scene, readings, earlier, later)):
            metres, degrees = Transform.identity().distance_to(step)
            poor = min(len(scene.observations([each])) for each in (earlier, later)) < RICH_FEATURES
            around = range(max(earlier - 2, 1), min(later + 3, len(scene.shots)))
            out_of_sight = metres > OUT_OF_SIGHT_M or degrees > OUT_OF_SIGHT_DEG
            if out_of_sight or (poor and all(map(rolls, around))):
                error_rad = _error_rad(step)
                errors = error_rad, ODOMETRY_ERROR + error_rad / 2, UNKNOWN_ZOOM
                edges.append(Edge(earlier, later, step, *errors, metric=True))
    return edges


def position_zooms(scene: Scene, readings: Readings) -> Zooms:
    """From chords of the route: where there are any, those that cross no break in its scale."""
    zooms, ties = Zooms.none(len(scene.shots)), scene.ties()
    for piece in np.unique(scene.piece[scene.placed]):
        shots = np.flatnonzero(scene.piece == piece)
        breaks = np.flatnonzero(ties[shots[2:]] < MIN_SUPPORT) + 1
        runs = [shots[a : b + 1] for a, b in pairwise([0, *breaks, len(shots)])]
        for run in (shots, *runs):
            if len(located := run[readings.located[run]]) > 1:
                values, errors = _chord_zooms(scene, readings, located)
                own = np.isfinite(errors) & ((located > run[0]) | (run[0] == shots[0]))
                zooms.values[located[own]], zooms.errors[located[own]] = values[own], errors[own]
    return zooms


def discord(scene: Scene, shots: Array, readings: Readings) -> Array:
    """How far runs of positions are missed, where that is beyond their error.

    Clouds, or a bus that is followed, mislead the images with no sign of doubt.
    """
    located = shots[readings.located[shots]]
    if not len(located):
        return np.zeros(len(shots))
    stamps_ns = [scene.shots[shot].photo.stamp_ns or 0 for shot in located[[0, -1]]]
    span_s = abs(stamps_ns[1] - stamps_ns[0]) / 1e9 or np.inf
    window = int(np.clip(OUTLIERS_S / span_s * len(located), 3, len(located) + 2)) | 1
    misses = median_filter(readings.misses(scene, located), window, mode="mirror")
    misses *= misses > USUAL_MISS_ERRORS * readings.errors_m[located, 0]
    return np.asarray(np.interp(shots, located, misses))


def _chord_zooms(scene: Scene, readings: Readings, shots: Array) -> tuple[Array, Array]:
    """By chords that are long enough for the positions' errors. One that tells nothing has NaN."""
    positions, errors = readings.positions[shots, :2], readings.errors_m[shots, 0]
    smooth = median_filter(positions, (5, 1), mode="nearest")
    reach = 1
    while reach < len(shots) - 1 and np.median(
        np.linalg.norm(smooth[reach:] - smooth[:-reach], axis=1)
    ) < CHORD_ERRORS * np.median(errors):
        reach = min(2 * reach, len(shots) - 1)
    first = np.clip(np.arange(len(shots)) - (reach + 1) // 2, 0, len(shots) - 1 - reach)
    last = first + reach
    metres = np.linalg.norm(positions[last] - positions[first], axis=1) + 1e-9
    units = np.linalg.norm(scene.centres[shots[last]] - scene.centres[shots[first]], axis=1)
    error = np.hypot(np.hypot(errors[first], errors[last]) / metres, 0.01)
    error[error > MAX_CHORD_ERROR] = np.nan  # as when a receiver repeats its last fix
    return np.log(metres / (units + 1e-9)), error * np.sqrt(reach)


def _step(scene: Scene, readings: Readings, earlier: int, later: int) -> Transform | None:
    """None where odometry is missing, or jumps."""
    before, after = readings.odometry[earlier], readings.odometry[later]
    first, second = scene.shots[earlier].photo, scene.shots[later].photo
    if not (before and after) or first.sequence != second.sequence:
        return None
    step = before.inverse() @ after
    if first.stamp_ns is None or second.stamp_ns is None:
        return step
    reach_m = MAX_SPEED_MPS * (second.stamp_ns - first.stamp_ns) / 1e9
    return step if np.linalg.norm(step.translation) <= reach_m else None


def _error(step: Transform) -> float:
    return ODOMETRY_NOISE_M + ODOMETRY_ERROR * float(np.linalg.norm(step.translation))


def _error_rad(step: Transform) -> float:
    metres, degrees = Transform.identity().distance_to(step)
    return float(BUMP_RAD + ODOMETRY_RAD_PER_M * metres + ODOMETRY_TURN_ERROR * np.radians(degrees))
