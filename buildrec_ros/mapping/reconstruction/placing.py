"""Putting a piece of the route where its known positions are."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Similarity, Transform
from buildrec_ros.mapping.reconstruction.ground import up_of
from buildrec_ros.mapping.reconstruction.readings import Readings
from buildrec_ros.mapping.reconstruction.visual.scene import Scene
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

TRIALS = 100
OUTLIER_ERRORS = 4.0
DRIFT = 0.02  # of the distance from the middle, by which a piece may yet be bent
MAX_ERROR_RAD, MAX_SCALE_ERROR = np.radians(20), 0.3
UP = np.array([0.0, 0, 1])


@dataclass(frozen=True)
class Placement:
    """The errors of the `middle` in the map, and of the turn and the scale about it."""

    map_from_piece: Similarity
    middle: Array
    error_m: float
    error_rad: float
    scale_error: float

    def errors(self, centres: Array) -> Array:
        """Rows of the metres and radians that these come to, at places in the map."""
        levers = np.linalg.norm(centres - self.middle, axis=1)
        metres = np.hypot(self.error_m, levers * np.hypot(self.error_rad, self.scale_error))
        return np.c_[metres, np.full(len(centres), self.error_rad)]


def place(
    scene: Scene, shots: Array, readings: Readings, zoom_prior: tuple[float, float]
) -> Placement | None:
    """None if the positions are too few or too close together, or if most of them do not fit.

    `zoom_prior` is the logarithm of the scaling that puts the piece in metres, and its error.
    """
    located = shots[readings.located[shots]]
    if len(located) < 2:
        return None
    up, up_error = up_of(scene, shots, readings)
    model, target = readings.antennas(scene, located), readings.positions[located]
    middle = np.median(model, 0)
    model = model - middle
    errors, shared = readings.errors_m[located], np.sqrt(readings.shared[located])[:, None]
    tolerance_m = np.hypot(errors, DRIFT * np.linalg.norm(model, axis=1)[:, None])
    level = levelling(up)

    def misses(terms: Array) -> Array:
        turned = (Rotation.from_rotvec(terms[:3]) * level).apply(model)
        return np.exp(terms[3]) * turned + terms[4:] - target

    def residuals(terms: Array, weights: Array) -> Array:
        tilt = (Rotation.from_rotvec(terms[:3]) * level).apply(up) - UP
        return np.r_[
            (misses(terms) * weights).ravel(),
            tilt / up_error,
            (terms[3] - zoom_prior[0]) / zoom_prior[1],
        ]

    yaw, zoom, shift = first_guess(level.apply(model), target, tolerance_m[:, 0])
    level, terms = Rotation.from_rotvec(yaw * UP) * level, np.r_[0, 0, 0, zoom, shift]
    for _ in range(3):
        fitting = np.linalg.norm((misses(terms) / tolerance_m)[:, :2], axis=1) < OUTLIER_ERRORS
        weights = (
            fitting[:, None] / (errors * shared) / np.hypot(1, misses(terms) / tolerance_m / 3)
        )
        found = least_squares(residuals, terms, args=(weights,))
        terms = found.x
    covariance = np.linalg.inv(found.jac.T @ found.jac + 1e-9 * np.eye(7))
    error_rad, zoom_error = (
        np.linalg.eigvalsh(covariance[:3, :3])[-1] ** 0.5,
        covariance[3, 3] ** 0.5,
    )
    if fitting.mean() <= 0.5 or error_rad > MAX_ERROR_RAD or zoom_error > MAX_SCALE_ERROR:
        return None
    scale, turn = float(np.exp(terms[3])), (Rotation.from_rotvec(terms[:3]) * level).as_matrix()
    similarity = Similarity(scale, Transform(turn, terms[4:] - scale * turn @ middle))
    error_m = min(covariance[4, 4] ** 0.5, np.median(errors[:, 0]))
    return Placement(similarity, terms[4:], float(error_m), float(error_rad), float(zoom_error))


def level_at_start(scene: Scene, shots: Array, readings: Readings, scale: float) -> Similarity:
    """With no positions: z is up, and the first shot is where odometry has it, or looks along x."""
    level, first = levelling(up_of(scene, shots, readings)[0]), shots[0]
    ahead = Transform(LOOKING_AHEAD.rotation, (readings.camera_height_m or 0) * UP)
    start = readings.odometry[first] or ahead
    between = start.rotation @ (level.as_matrix() @ scene.rotations[first]).T
    yaw = np.arctan2(between[1, 0] - between[0, 1], between[0, 0] + between[1, 1])
    turn = (Rotation.from_rotvec(yaw * UP) * level).as_matrix()
    shift = start.translation - scale * turn @ scene.centres[first]
    return Similarity(scale, Transform(turn, shift))


def levelling(up: Array) -> Rotation:
    axis = np.cross(up, UP)
    sine = np.linalg.norm(axis)
    return Rotation.from_rotvec(np.arctan2(sine, up[2]) * (axis / sine if sine else np.eye(3)[0]))


def first_guess(model: Array, target: Array, tolerance_m: Array) -> tuple[float, float, Array]:
    """The yaw, the scale's logarithm and the shift, by the two positions that most agree with."""
    ours, theirs = model[:, :2] @ [1, 1j], target[:, :2] @ [1, 1j]
    random = np.random.default_rng(0)
    a = random.integers(len(ours), size=TRIALS)
    b = (a + random.integers(1, len(ours), size=TRIALS)) % len(ours)
    factors = (theirs[a] - theirs[b] + 1e-9) / (ours[a] - ours[b] + 1e-9)
    shifts = theirs[a] - factors * ours[a]
    misses = np.abs(factors[:, None] * ours + shifts[:, None] - theirs) / tolerance_m
    best = np.minimum(misses, OUTLIER_ERRORS).sum(1).argmin()
    factor, shift = factors[best], shifts[best]
    height = np.median(target[:, 2] - abs(factor) * model[:, 2])
    return np.angle(factor), np.log(abs(factor)), np.array([shift.real, shift.imag, height])
