"""Searching the views' summaries, which the learned method adds to stage 1.

What many views share, such as a camera, the weather or a style of house, says little about the
place. So the summaries are whitened by the map itself (Jégou and Chum, 2012). Each is then blended
with like ones stored beside it, since the next frames of a route show the same place.
"""

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.features.vectors import quantized, restored, unit

GAIN = 4  # a summary's many small numbers would be lost in 8 bits
TRAINING_VIEWS = 1500
MAX_SCATTER = 1.05  # along any axis. One view by itself has 1.
BLENDED = 2  # views on each side


def stored(summary: Array) -> Array:
    return quantized(GAIN * summary)


def build_summary_index(features: Column[Arrays]) -> Arrays:
    """Index the `summary` of each view."""
    chosen = np.random.default_rng(0).permutation(len(features))[:TRAINING_VIEWS]
    sample = unit(restored(np.array([features[view]["summary"] for view in chosen])))
    scatter, mixtures = np.linalg.eigh(sample @ sample.T)
    is_common = scatter > MAX_SCATTER
    axes = unit(mixtures[:, is_common].T @ sample)
    shrinking = 1 - np.sqrt(MAX_SCATTER / scatter[is_common])
    index = {"common_axes": (axes * np.sqrt(shrinking)[:, None]).astype(np.float16)}
    return index | {"summaries": _entries(features, 0, index)}


def mend_summary_index(index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
    """See `Method.mend`."""
    added = _entries(features, moved_to.max() + 1, index)
    return index | {"summaries": np.vstack([index["summaries"][moved_to >= 0], added])}


class SummaryIndex:
    """Searches what `build_summary_index` made."""

    def __init__(self, index: Arrays) -> None:
        self._axes = index["common_axes"].astype(np.float32)
        entries = index["summaries"]
        self._views = np.empty(entries.shape, np.float32)
        for view in range(len(entries)):
            near = unit(restored(entries[max(view - BLENDED, 0) : view + BLENDED + 1]))
            likeness = near @ near[min(view, BLENDED)]
            self._views[view] = unit(likeness.clip(0) @ near)

    def similarities(self, summary: Array) -> Array:
        """A frame's cosine to each view."""
        return self._views @ _whitened(summary, self._axes)


def _entries(features: Column[Arrays], first: int, index: Arrays) -> Array:
    """The whitened summaries of the views from `first` on."""
    axes = index["common_axes"].astype(np.float32)
    entries = np.empty((len(features) - first, axes.shape[1]), np.int8)
    for row, view in enumerate(range(first, len(features))):
        entries[row] = stored(_whitened(restored(features[view]["summary"]), axes))
    return entries


def _whitened(summary: Array, axes: Array) -> Array:
    return unit(summary - axes @ summary @ axes)
