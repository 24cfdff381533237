"""Stage 1: an inverted multi-index (Babenko and Lempitsky, 2012) whose matches vote for views.

A word is a pair of centroids, one for each half of a descriptor. Entries are sorted by word and
carry a 256-bit signature, as in Hamming embedding (Jégou et al., 2008). A frame's feature reads a
bounded number of entries from its nearest words, so a search takes about as long in any database.
Votes count only where they agree on a zoom and a shift, as in Lowe's Hough transform.
"""

from collections.abc import Sequence

import faiss
import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import VIEW_FEATURES, LocalFeatures
from buildrec_ros.features.vectors import restored
from buildrec_ros.recognition.fixed import GRID, cells_of, covers
from buildrec_ros.threads import by_halves, map_in_order

MAX_ENTRIES = 8_000_000  # past this, only the stronger features of each view are indexed
MIN_PER_VIEW = 300
ENTRIES_PER_WORD = 32
BLOCK = 16  # entries that are read together
BLOCKS_PER_FEATURE = 20, 48  # at least and at most
ENTRIES_PER_BLOCK_READ = 25_000  # in between
CENTROIDS_PER_HALF = 6
TRAINING_VIEWS = 200
BITS = 256
NEIGHBOURS = 16
BATCH = 1000  # blocks that fit the processor's cache together
QUANTUM_PX = 4
SHORTLIST_VIEWS = 40
SHIFT_BIN_PX, SHIFT_BINS, ZOOM_BINS = 36, 16, 9

Hits = Array
"""Rows of a feature's number, an entry near it, and its lead in bits over the last such."""


def build_word_index(features: Column[Arrays]) -> Arrays:
    """Index the views' `LocalFeatures`. It reads them twice, and holds a few views' at a time."""
    per_view = _per_view(len(features))
    index = _train(features, len(features) * per_view)
    word_count = index["centroids"].shape[1] ** 2
    words = np.full((per_view, len(features)), word_count, np.int32)

    def assign(view: int) -> None:
        descriptors = restored(features[view]["descriptors"][:per_view])
        words[: len(descriptors), view] = _nearest_words(descriptors, index["centroids"], 1)[:, 0]

    list(map_in_order(assign, range(len(features))))
    starts = np.r_[0, np.bincount(words.ravel(), minlength=word_count + 1).cumsum()[:-1]]
    # Within a word the strongest features come first, since a search may not read all of it.
    slots = np.empty(words.shape, np.int32)
    slots.ravel()[np.argsort(words.ravel(), kind="stable")] = np.arange(words.size, dtype=np.int32)
    fields = _entries(features[0], 0, index)
    entries = {name: np.zeros((starts[-1], *a.shape[1:]), a.dtype) for name, a in fields.items()}

    def enter(view: int) -> None:
        for name, values in _entries(features[view], view, index).items():
            entries[name][slots[: len(values), view]] = values[:per_view]

    list(map_in_order(enter, range(len(features))))
    return index | {"starts": starts} | _in_blocks(entries)


def mend_word_index(index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
    """Drop the entries of removed views and merge in those of added ones: see `Method.mend`."""
    starts, per_view = index["starts"], _per_view(len(moved_to))
    owners = moved_to[index["views"][: starts[-1]]].astype(np.int32)
    kept = np.flatnonzero(owners >= 0)
    starts = np.searchsorted(kept, starts)
    added, words, ranks = [], [np.zeros(0, int)], [np.zeros(0)]
    for view in range(moved_to.max() + 1, len(features)):
        descriptors = restored(features[view]["descriptors"][:per_view])
        added.append(_entries(features[view], view, index))
        words.append(_nearest_words(descriptors, index["centroids"], 1)[:, 0])
        ranks.append(np.arange(len(descriptors)) / per_view)
    word, rank = np.concatenate(words), np.concatenate(ranks)
    order = np.lexsort((rank, word))
    # A feature goes as far down its word's entries as it is down its view's features.
    before = (starts[word] + rank * np.diff(starts)[word]).astype(int)[order]
    rows = np.insert(kept, before, len(owners) + order)
    entries = {}
    for name, like in _entries(features[0], 0, index).items():
        old = owners if name == "views" else index[name].reshape(-1, *like.shape[1:])[: len(owners)]
        entries[name] = np.concatenate([old, *(new[name][:per_view] for new in added)]).take(
            rows, 0
        )
    starts[1:] += np.bincount(word, minlength=len(starts) - 1).cumsum()
    return index | {"starts": starts} | _in_blocks(entries)


def _per_view(view_count: int) -> int:
    return int(np.clip(MAX_ENTRIES // view_count, MIN_PER_VIEW, VIEW_FEATURES))


def _entries(arrays: Arrays, view: int, index: Arrays) -> Arrays:
    """What the index holds of each feature of a view."""
    local = LocalFeatures.from_arrays(arrays)
    xy = local.upright_xy / QUANTUM_PX
    return {
        "views": np.full(len(xy), view, np.int32),
        "signatures": _signatures(local.descriptors, index["planes"]),
        "keypoints": np.c_[xy.real, xy.imag, local.levels].round().clip(-127, 127).astype(np.int8),
    }


def _in_blocks(entries: Arrays) -> Arrays:
    """Filled up to whole blocks, with a row of signatures for each."""
    for name, values in entries.items():
        entries[name] = np.pad(values, [(0, -len(values) % BLOCK)] + [(0, 0)] * (values.ndim - 1))
    return entries | {"signatures": entries["signatures"].reshape(-1, BITS // 64 * BLOCK)}


class WordIndex:
    """Searches what `build_word_index` made."""

    def __init__(self, index: Arrays) -> None:
        self._index = index
        wanted = len(index["views"]) // ENTRIES_PER_BLOCK_READ
        self._reads = int(np.clip(wanted, *BLOCKS_PER_FEATURE))

    def shortlist(self, frame: LocalFeatures, expected: Sequence[int] = ()) -> tuple[Array, Array]:
        """The views that the frame resembles most and those `expected`, best first, with votes."""
        return self.vote(frame, self.search(frame), expected)

    def search(self, frame: LocalFeatures) -> Hits:
        if not (len(self._index["views"]) and len(frame.xy)):
            return np.zeros((0, 3), int)
        return by_halves(self._search, frame.descriptors, np.arange(len(frame.xy)))

    def vote(
        self, frame: LocalFeatures, hits: Hits, expected: Sequence[int]
    ) -> tuple[Array, Array]:
        if not len(hits):
            return np.zeros(0, int), np.zeros(0)
        feature, entry = hits[:, 0], hits[:, 1]
        owners = np.concatenate([self._index["views"][entry], np.array(expected, np.int32)])
        views, view = np.unique(owners, return_inverse=True)
        view, wanted = np.split(view, [len(entry)])
        keypoints = self._index["keypoints"].take(entry, 0)
        weight = (hits[:, 2] + 0.5) * ~_is_fixed(frame, feature, view, keypoints) + 1e-3
        # A row of windows matches many times over, so such bursts share their weight.
        for key in (entry, feature * len(views) + view):
            burst = np.unique(key, return_inverse=True)[1]
            weight *= np.sqrt(weight / np.bincount(burst, weight)[burst])
        best = np.union1d(np.argsort(-np.bincount(view, weight))[:SHORTLIST_VIEWS], wanted)
        rank = np.full(len(views), -1)
        rank[best] = np.arange(len(best))
        kept = np.flatnonzero(rank[view] >= 0)
        cell = _motion_cells(frame, feature[kept], keypoints[kept])
        votes = _agreeing_votes(rank[view[kept]], cell, weight[kept], len(best))
        order = np.argsort(-votes)
        return views[best[order]], votes[order]

    def _search(self, descriptors: Array, numbers: Array) -> Hits:
        blocks = self._blocks(descriptors)
        own = np.tile(_signatures(descriptors, self._index["planes"]), BLOCK)[:, None]
        distance = np.empty((*blocks.shape, BLOCK), np.int32)
        batch = BATCH // self._reads
        for rows in (slice(start, start + batch) for start in range(0, len(blocks), batch)):
            difference = self._index["signatures"].take(blocks[rows], 0)
            difference ^= own[rows]
            _count_bits(difference, distance[rows])
        distance[:, 1:][blocks[:, 1:] == blocks[:, :-1]] = BITS  # read twice
        distance = distance.reshape(-1, self._reads * BLOCK)
        background = np.partition(distance, NEIGHBOURS)[:, NEIGHBOURS]
        near = np.flatnonzero(distance <= background[:, None])
        feature = near // distance.shape[1]
        entry = blocks.ravel()[near // BLOCK] * BLOCK + near % BLOCK
        return np.c_[numbers[feature], entry, background[feature] - distance.ravel()[near]]

    def _blocks(self, descriptors: Array) -> Array:
        """For each feature, in order, the blocks of its nearest words, filled up with the next."""
        words = _nearest_words(descriptors, self._index["centroids"], CENTROIDS_PER_HALF)
        start, end = self._index["starts"][words], self._index["starts"][words + 1]
        first = start // BLOCK
        reached = np.where(end > start, (end - 1) // BLOCK + 1 - first, 0).cumsum(1)
        reached[:, -1] = self._reads
        counts = np.diff(np.minimum(reached, self._reads), prepend=0).ravel()
        blocks = np.repeat(first.ravel() - (counts.cumsum() - counts), counts)
        blocks += np.arange(len(blocks))
        return np.sort(blocks.reshape(-1, self._reads) % len(self._index["signatures"]))


def _train(features: Column[Arrays], capacity: int) -> Arrays:
    """The centroids of each half, and the planes whose sides make a signature."""
    random = np.random.default_rng(0)
    bits = int(np.clip(round(np.log2(capacity / ENTRIES_PER_WORD) / 2), 3, 10))
    chosen = random.permutation(len(features))[:TRAINING_VIEWS]
    sample = restored(np.vstack([features[view]["descriptors"] for view in chosen]))
    dimensions = sample.shape[1]
    filler = random.normal(0, dimensions**-0.5, (2**bits, dimensions))  # views may be blank
    product = faiss.ProductQuantizer(dimensions, 2, bits)
    product.cp.niter, product.cp.min_points_per_centroid = 10, 1
    product.cp.max_points_per_centroid = 128
    product.train(np.vstack([sample, filler], dtype=np.float32))
    rotations = np.linalg.qr(random.normal(size=(BITS // dimensions, dimensions, dimensions)))[0]
    return {
        "centroids": faiss.vector_to_array(product.centroids).reshape(2, 2**bits, -1),
        "planes": np.hstack(list(rotations), dtype=np.float32),
    }


def _nearest_words(descriptors: Array, centroids: Array, per_half: int) -> Array:
    """All words that pair the `per_half` nearest centroids of each half, nearest first."""
    rows = np.arange(len(descriptors))
    words, closeness = np.zeros((len(rows), 1), int), np.zeros((len(rows), 1), np.float32)
    for half, centres in zip(np.hsplit(descriptors, 2), centroids, strict=True):
        scores = half @ centres.T
        scores -= np.square(centres).sum(1) / 2
        next_words, next_closeness = [], []
        for _ in range(per_half):  # far faster than sorting, for so few
            best = scores.argmax(1)
            next_words.append(words * len(centres) + best[:, None])
            next_closeness.append(closeness + scores[rows, best, None])
            scores[rows, best] = -np.inf
        words, closeness = np.hstack(next_words), np.hstack(next_closeness)
    return np.take_along_axis(words, np.argsort(-closeness), 1)


def _signatures(descriptors: Array, planes: Array) -> Array:
    return np.packbits(descriptors @ planes > 0, axis=1).view(np.uint64)


def _count_bits(signatures: Array, counts: Array) -> None:
    """Write each signature's set bits to `counts`. NumPy cannot before its version 2."""
    zero = np.zeros(BITS // 8, np.uint8)
    first, second, out = map(faiss.swig_ptr, (zero, signatures.view(np.uint8), counts))
    faiss.hammings(first, second, 1, counts.size, len(zero), out)  # type: ignore[attr-defined]


def _is_fixed(frame: LocalFeatures, feature: Array, view: Array, keypoints: Array) -> Array:
    """Which matches lie still, in a view where such matches are not the whole scene."""
    shift = (keypoints[:, 0] + 1j * keypoints[:, 1]) * QUANTUM_PX - frame.upright_xy[feature]
    is_still = np.abs(shift) < QUANTUM_PX
    cells = np.unique(view[is_still] * GRID**2 + cells_of(frame.shares[feature[is_still]]))
    return is_still & ~covers(np.bincount(cells // GRID**2, None, view.max() + 1), frame)[view]


def _motion_cells(frame: LocalFeatures, feature: Array, keypoints: Array) -> Array:
    """The zoom and the shift that each match implies, binned."""
    steps = np.clip(keypoints[:, 2] - frame.levels[feature].astype(int), -4, 4)
    half_zoom = (LEVEL_STEP ** (np.arange(-4, 5) / 2))[steps + 4]
    in_view = (keypoints[:, 0] + 1j * keypoints[:, 1]) * QUANTUM_PX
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
