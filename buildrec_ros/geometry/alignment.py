"""Giving a reconstruction the scale, place and heading of a map."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Similarity, Transform

UP_ERROR_RAD = np.radians(10)  # of the direction that the way cameras are held suggests
MAX_ERROR_RAD = np.radians(15)
OUTLIER_SIGMAS = 8
MIN_CAMERAS = 3


@dataclass(frozen=True)
class Alignment:
    """A similarity from the model to the map, and the standard deviations of what it places."""

    map_from_model: Similarity
    error_m: float
    error_rad: float


def align(
    names: Sequence[str], poses: Sequence[Transform], positions: Array, least_error_m: float
) -> Alignment:
    """Fit upright cameras' poses to their known positions in a map whose z axis points up.

    `least_error_m` is the error that the positions may share, which no fit can see.
    """
    if len(poses) < MIN_CAMERAS:
        raise InputError(f"{len(poses)} of the model's images have a position; it takes 3")
    centres, up = np.array([pose.translation for pose in poses]), _up(poses)
    kept = np.arange(len(poses))
    alignment, misses = _fit(centres, positions, up, kept, least_error_m)
    while len(kept) > max(MIN_CAMERAS + 1, len(poses) * 0.7):
        worst = kept[misses[kept].argmax()]
        others = kept[kept != worst]
        without, new_misses = _fit(centres, positions, up, others, least_error_m)
        usual = max(np.median(new_misses[others]), least_error_m)
        if new_misses[worst] < OUTLIER_SIGMAS * usual:
            break
        logging.getLogger(__name__).warning(
            "the position of %s is %.1f m from where the others put it, and is left out",
            names[worst],
            new_misses[worst],
        )
        kept, alignment, misses = others, without, new_misses
    if not alignment.error_rad < MAX_ERROR_RAD:
        raise InputError(
            "the positions lie too close together for their error, or do not fit the model "
            f"(they miss it by {np.median(misses):.2f} m)"
        )
    # A mirrored set of positions on the ground fits just as well, from below.
    if (alignment.map_from_model.rigid.rotation @ up)[2] < -0.5:
        raise InputError(
            "the cameras come out upside down: z must point up, and x, y be as east, north"
        )
    return alignment


def _up(poses: Sequence[Transform]) -> Array:
    """Cameras pitch freely but roll little: up is their own, less its part along their x axes."""
    rotations = np.array([pose.rotation for pose in poses])
    right, down = rotations[:, :, 0], rotations[:, :, 1]
    up = np.linalg.solve(right.T @ right / len(poses) + 0.01 * np.eye(3), -down.mean(axis=0))
    return np.asarray(up / (np.linalg.norm(up) or 1))


def _fit(
    centres: Array, positions: Array, up: Array, used: Array, least_error_m: float
) -> tuple[Alignment, Array]:
    """The best similarity for the `used` cameras, and how far it misses each of all cameras."""
    from scipy.spatial.transform import Rotation

    model_mean, map_mean = centres[used].mean(axis=0), positions[used].mean(axis=0)
    model, target = centres[used] - model_mean, positions[used] - map_mean
    if min(np.ptp(model, axis=0).max(), np.ptp(target, axis=0).max()) < 1e-9:
        raise InputError("the positions are all the same")
    scale, sigma = float(np.linalg.norm(target) / np.linalg.norm(model)), least_error_m
    # Cameras along a line leave the roll about it open, so `up` joins in, by the errors' weights.
    for _ in range(3):
        pairs = np.vstack([target / sigma, [0, 0, 1 / UP_ERROR_RAD]])
        seen = np.vstack([scale * model / sigma, up / UP_ERROR_RAD])
        rotation = Rotation.align_vectors(pairs, seen)[0].as_matrix()
        turned = model @ rotation.T
        scale = float(np.sum(turned * target) / np.sum(model**2))
        variance = np.sum((scale * turned - target) ** 2) / (target.size - 7)
        sigma = max(float(np.sqrt(variance)), least_error_m)
    levers = np.vstack([scale * turned / sigma, [0, 0, 1 / UP_ERROR_RAD]])
    information = np.sum(levers**2) * np.eye(3) - levers.T @ levers
    error_rad = float(max(np.linalg.eigvalsh(information)[0], 1e-12) ** -0.5)
    fit = Similarity(scale, Transform(rotation, map_mean - scale * rotation @ model_mean))
    return Alignment(fit, sigma, error_rad), np.linalg.norm(fit.apply(centres) - positions, axis=1)
