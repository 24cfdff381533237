"""Keeping each view's most discriminative features (Zhang and Košecká, §3.2)."""

import math

import faiss
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.papers.paper_matching import unit

RADIUS = 0.3  # ε, between unit descriptors
MIN_PROBABILITY = 0.03  # τ_p
MAX_FEATURES = 500
PROBED_CELLS = 4
POINTS_PER_CELL = 40  # the least that faiss trains a cell on without a warning
BATCH = 2048


def own_probabilities(descriptors: Array, labels: Array, radius: float = RADIUS) -> Array:
    """Eq. 11: the share of each descriptor's neighbourhood that is of its own landmark.

    A descriptor is its own neighbour, so the share is defined even for a single view.
    """
    vectors = unit(descriptors)
    index = _neighbour_index(vectors)
    shares = np.zeros(len(vectors))
    for start in range(0, len(vectors), BATCH):
        batch = slice(start, start + BATCH)
        limits, squared, found = index.range_search(vectors[batch], radius**2)
        probe = np.repeat(np.arange(len(limits) - 1), np.diff(limits.astype(int)))
        weights = np.exp(-squared / (2 * (radius / 3) ** 2))  # Eq. 12, with its minus sign
        own = np.bincount(probe, weights * (labels[found] == labels[batch][probe]))
        shares[batch] = own / np.bincount(probe, weights)
    return shares


def most_discriminative(probabilities: Array) -> Array:
    """The rows of one view's features that are kept."""
    best = np.argsort(-probabilities, kind="stable")[:MAX_FEATURES]
    return best[probabilities[best] > MIN_PROBABILITY]


def _neighbour_index(vectors: Array) -> faiss.Index:
    """An inverted file, which spares comparing all pairs. It is exact for a few descriptors."""
    cells = min(2 * math.isqrt(len(vectors)), len(vectors) // POINTS_PER_CELL)
    index: faiss.Index = faiss.IndexFlatL2(vectors.shape[1])
    if cells > PROBED_CELLS:
        index = inverted = faiss.IndexIVFFlat(index, vectors.shape[1], cells)
        inverted.cp.max_points_per_centroid = POINTS_PER_CELL
        inverted.nprobe = PROBED_CELLS
        inverted.train(vectors)
    index.add(vectors)
    return index
