"""Stage 1: a visual-word index whose matches vote for views.

A word is a pair of centroids, one for each half of a descriptor. Entries are sorted by word and
carry a 128-bit signature. A frame's feature reads a fixed number of entries from its nearest
words, so a search takes about as long in any database, and the arrays are used where they lie in
the file.
"""

import faiss
import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import VIEW_FEATURES, LocalFeatures

MAX_ENTRIES = 8_000_000  # past this, only the stronger features of each view are indexed
MIN_PER_VIEW = 300
ENTRIES_PER_WORD = 16
BLOCK = 16  # entries that are read together
BLOCKS_PER_FEATURE = 20
WORDS_PER_FEATURE = 14
TRAINING_VIEWS = 200
BITS = 256
NEIGHBOURS = 8
PLACE_QUANTUM_PX = 4
SHORTLIST_VIEWS = 40
SHIFT_BIN_PX, SHIFT_BINS, ZOOM_BINS = 36, 16, 9


def build_word_index(features: Column[Arrays]) -> Arrays:
    """Index the views' `LocalFeatures`, reading one view at a time."""
    per_view = int(np.clip(MAX_ENTRIES // len(features), MIN_PER_VIEW, VIEW_FEATURES))
    capacity = len(features) * per_view
    index = _train(features, capacity)
    quantizer = _quantizer(index["centroids"])
    words, views = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    signatures, places = (
        np.empty((capacity, BITS // 64), np.uint64),
        np.empty((capacity, 3), np.int8),
    )
    count = 0
    for view, arrays in enumerate(features):
        local = LocalFeatures.from_arrays(arrays)
        descriptors = local.descriptors[:per_view]
        rows = slice(count, count := count + len(descriptors))
        words[rows] = quantizer.search(_halves(descriptors), 1)[1][:, 0]
        views[rows], signatures[rows] = view, _signatures(descriptors, index["planes"])
        xy = local.upright_xy[:per_view] / PLACE_QUANTUM_PX
        places[rows] = np.c_[xy.real, xy.imag, local.levels[: len(xy)]].round().clip(-127, 127)
    sizes = np.bincount(words[:count], minlength=quantizer.ntotal)
    order = np.argsort(words[:count], kind="stable")
    order = np.r_[order, order[-1:].repeat(-count % BLOCK)]  # fill the last block
    return index | {
        "starts": np.r_[0, sizes.cumsum()],
        "signatures": signatures[order].reshape(-1, BITS // 64 * BLOCK),
        "views": views[order],
        "places": places[order],
    }


class WordIndex:
    """Searches what `build_word_index` made."""

    def __init__(self, index: Arrays) -> None:
        self._index = index
        self._quantizer = _quantizer(index["centroids"])

    def shortlist(self, frame: LocalFeatures) -> tuple[Array, Array]:
        """The views that the frame resembles most, best first, and their votes."""
        if not len(self._index["views"]):
            return np.zeros(0, int), np.zeros(0)
        feature, entry, weight = self._search(frame.descriptors)
        # A row of windows matches one entry many times over, so such matches share their say.
        shared = np.unique(entry, return_inverse=True)[1]
        weight *= np.sqrt(weight / np.bincount(shared, weight)[shared])
        views, view = np.unique(self._index["views"][entry], return_inverse=True)
        best = np.argsort(-np.bincount(view, weight))[:SHORTLIST_VIEWS]
        rank = np.full(len(views), -1)
        rank[best] = np.arange(len(best))
        kept = np.flatnonzero(rank[view] >= 0)
        cell = _motion_cells(frame, feature[kept], self._index["places"][entry[kept]])
        votes = _agreeing_votes(rank[view[kept]], cell, weight[kept], len(best))
        order = np.argsort(-votes)
        return views[best[order]], votes[order]

    def _search(self, descriptors: Array) -> tuple[Array, Array, Array]:
        """Each feature's nearest entries, and by how many bits each beats the next nearest."""
        blocks = self._blocks(descriptors)
        difference = self._index["signatures"].take(blocks, 0)
        difference ^= np.tile(_signatures(descriptors, self._index["planes"]), BLOCK)[:, None]
        distance = _count_bits(difference.reshape(-1, BITS // 64)).reshape(len(blocks), -1, BLOCK)
        distance[:, 1:][blocks[:, 1:] == blocks[:, :-1]] = BITS // 2  # read twice
        distance = distance.reshape(len(blocks), -1)
        background = np.partition(distance, NEIGHBOURS)[:, NEIGHBOURS]
        near = np.flatnonzero(distance < background[:, None])
        feature = near // distance.shape[1]
        entry = blocks.ravel()[near // BLOCK] * BLOCK + near % BLOCK
        return feature, entry, (background[feature] - distance.ravel()[near]).astype(float)

    def _blocks(self, descriptors: Array) -> Array:
        """For each feature, in order, the blocks of its nearest words, filled up with the next."""
        words = self._quantizer.search(_halves(descriptors), WORDS_PER_FEATURE)[1]
        start, end = self._index["starts"][words], self._index["starts"][words + 1]
        first = start // BLOCK
        reached = np.where(end > start, (end - 1) // BLOCK + 1 - first, 0).cumsum(1)
        reached[:, -1] = BLOCKS_PER_FEATURE
        counts = np.diff(np.minimum(reached, BLOCKS_PER_FEATURE), prepend=0).ravel()
        blocks = np.repeat(first.ravel() - (counts.cumsum() - counts), counts)
        blocks += np.arange(len(blocks))
        return np.sort(blocks.reshape(-1, BLOCKS_PER_FEATURE) % len(self._index["signatures"]))


def _train(features: Column[Arrays], capacity: int) -> Arrays:
    """The centroids of each half, and the planes whose sides make a signature."""
    random = np.random.default_rng(0)
    bits = int(np.clip(round(np.log2(capacity / ENTRIES_PER_WORD) / 2), 3, 9))
    chosen = random.permutation(len(features))[:TRAINING_VIEWS]
    sample = np.vstack([LocalFeatures.from_arrays(features[view]).descriptors for view in chosen])
    dimensions = sample.shape[1]
    filler = random.normal(0, dimensions**-0.5, (2**bits, dimensions))  # views may be blank
    product = faiss.ProductQuantizer(dimensions, 2, bits)
    product.cp.niter, product.cp.min_points_per_centroid = 10, 1
    product.train(_halves(np.vstack([sample, filler], dtype=np.float32)))
    rotations = np.linalg.qr(random.normal(size=(BITS // dimensions, dimensions, dimensions)))[0]
    return {
        "centroids": faiss.vector_to_array(product.centroids).reshape(2, 2**bits, -1),
        "planes": np.hstack(list(rotations), dtype=np.float32),
    }


def _quantizer(centroids: Array) -> faiss.MultiIndexQuantizer:
    _, count, dimensions = centroids.shape
    quantizer = faiss.MultiIndexQuantizer(2 * dimensions, 2, count.bit_length() - 1)
    faiss.copy_array_to_vector(centroids.ravel(), quantizer.pq.centroids)
    quantizer.is_trained, quantizer.ntotal = True, count**2
    return quantizer


def _halves(descriptors: Array) -> Array:
    """Deal the dimensions, which come by falling variance, evenly to the two halves."""
    return np.hstack([descriptors[:, ::2], descriptors[:, 1::2]])


def _signatures(descriptors: Array, planes: Array) -> Array:
    return np.packbits(descriptors @ planes > 0, axis=1).view(np.uint64)


def _count_bits(rows: Array) -> Array:
    """The set bits of each 128-bit row. NumPy has no such count before its version 2."""
    counts, zero = np.empty(len(rows), np.int32), np.zeros(BITS // 8, np.uint8)
    pointer = faiss.swig_ptr
    faiss.hammings(
        pointer(zero), pointer(rows.view(np.uint8)), 1, len(rows), BITS // 8, pointer(counts)
    )
    return counts


def _motion_cells(frame: LocalFeatures, feature: Array, places: Array) -> Array:
    """The zoom and the shift that each match implies, binned."""
    steps = np.clip(places[:, 2] - frame.levels[feature].astype(int), -4, 4)
    half_zoom = (LEVEL_STEP ** (np.arange(-4, 5) / 2))[steps + 4]
    in_view = (places[:, 0] + 1j * places[:, 1]) * PLACE_QUANTUM_PX
    shift = (in_view / half_zoom - frame.upright_xy[feature] * half_zoom) / SHIFT_BIN_PX
    x, y = (
        np.clip(part + SHIFT_BINS / 2, 0, SHIFT_BINS - 1).astype(int)
        for part in (shift.real, shift.imag)
    )
    return ((steps + 4) * SHIFT_BINS + y) * SHIFT_BINS + x


def _agreeing_votes(view: Array, cell: Array, weight: Array, view_count: int) -> Array:
    """For each view, the most weight that falls in any neighbouring cells."""
    cells = ZOOM_BINS * SHIFT_BINS**2
    votes = np.bincount(cell * view_count + view, weight, cells * view_count).astype(np.float32)
    votes = votes.reshape(ZOOM_BINS, SHIFT_BINS, SHIFT_BINS, view_count)
    votes = votes[1:] + votes[:-1]
    votes = votes[:, 1:] + votes[:, :-1]
    return (votes[:, :, 2:] + votes[:, :, 1:-1] + votes[:, :, :-2]).max((0, 1, 2))
