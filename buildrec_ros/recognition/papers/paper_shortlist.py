"""Stage 1: a list of landmarks whose length follows the ambiguity (Zhang and Košecká, §2.4)."""

import math

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.features.papers.colour import HUE_BINS, chi_squared

AMBIGUITY_RANKS = 5  # n
MAX_DISTANCE = 4.0  # between indexing vectors with no hue in common
MIN_DISTANCE = 1e-3


def landmark_distances(histogram: Array, models: Array, labels: Array) -> Array:
    """For each landmark, the least χ² among its views; infinite if none of them has colour."""
    nearest = np.full(labels.max() + 1, np.inf)
    np.minimum.at(nearest, labels, np.where(models.any(1), chi_squared(histogram, models), np.inf))
    return nearest


def ambiguity(distances: Array) -> float:
    """Eq. 5, over as many rivals as there are. With no rival, or a tie at zero, it is one."""
    nearest = np.sort(distances)[:AMBIGUITY_RANKS]
    return float(nearest[0] / nearest[1:].mean()) if nearest[1:].any() else 1.0


def shortlist(distances: Array, max_size: int) -> Array:
    """The indices of the N_r least distances, least first, and of at least one.

    Infinite ones follow: colour cannot rule out a landmark that has none.
    """
    order = np.argsort(distances, kind="stable")
    ranked, colourless = np.split(order, [np.isfinite(distances).sum()])
    size = math.ceil(max_size * ambiguity(distances[ranked]) ** 2)
    return np.concatenate([ranked[: max(size, 1)], colourless])


def sequential_shortlist(histogram: Array, models: Array, labels: Array, max_size: int) -> Array:
    """The vertical group's histogram picks among all landmarks, the other among those picked."""
    vertical = landmark_distances(histogram[:HUE_BINS], models[:, :HUE_BINS], labels)
    horizontal = landmark_distances(histogram[HUE_BINS:], models[:, HUE_BINS:], labels)
    picked = shortlist(vertical, len(vertical))
    return picked[shortlist(horizontal[picked], max_size)]


def priors(distances: Array) -> Array:
    """Stage 1's confidence in each landmark, inversely proportional to its distance.

    "None of them" takes part at the greatest distance, so no prior reaches one.
    """
    closeness = 1 / np.clip(distances, MIN_DISTANCE, MAX_DISTANCE)
    return closeness / (closeness.sum() + 1 / MAX_DISTANCE)
