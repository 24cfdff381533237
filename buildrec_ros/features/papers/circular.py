"""Histograms of angles and hues, whose first and last bins are neighbours."""

import numpy as np

from buildrec_ros.arrays import Array


def circular_histogram(turns: Array, bins: int, weights: Array | float = 1.0) -> Array:
    """Share each value, given in whole turns, linearly between the two nearest bin centres."""
    position = turns * bins - 0.5
    below = np.floor(position)
    upper_share = position - below
    lower = below.astype(np.intp) % bins
    kept = np.bincount(lower, weights * (1 - upper_share), bins)
    return kept + np.roll(np.bincount(lower, weights * upper_share, bins), 1).astype(float)
