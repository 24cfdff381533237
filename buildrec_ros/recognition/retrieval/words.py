"""Stage 1: an inverted multi-index (Babenko and Lempitsky, 2012) whose matches vote for views.

A word is a pair of centroids, one for each half of a descriptor. Entries are sorted by word and
carry a 128-bit signature, as in Hamming embedding (Jégou et al., 2008). A frame's feature reads a
bounded number of entries from its nearest words, so a search slows little as a database grows.
Votes count only where they agree on a zoom and a shift, as in Lowe's Hough transform.
"""

from collections.abc import Sequence

import faiss
import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.features.keypoints import LEVEL_STEP
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.features.vectors import unpacked
from buildrec_ros.recognition.fixed import fixed_hits
from buildrec_ros.threads import by_halves, map_in_order

ENTRIES_PER_WORD = 60  # at most, on average
BLOCK = 16  # entries that are read together
# In an index of so many entries, a feature reads these blocks, from the words of these centroids
# of each half, and keeps these nearest entries.
ENTRIES = 4e5, 1.5e6, 5e6, 1e8
BLOCKS, CENTROIDS, NEIGHBOURS = (14, 64, 160, 200), (4, 6, 8, 8), (12, 12, 18, 32)
TRAINING_VIEWS = 200
BITS = 128
BATCH = 2000  # blocks that fit the processor's cache together
COLUMN_BITS = 16
BURST_BINS = 131_071  # a prime, and so many that few bursts share one
QUANTUM_PX = 4
UNSURE = 0.06  # a frame's bit does not count this near its plane, as two in five are
COPY_BITS = 4  # two days' photographs are seldom this alike
FIXED_WEIGHT = 0.01  # not nothing, since a view from the very spot may be all that there is
SHORTLIST_VIEWS = 40
SHIFT_BIN_PX, SHIFT_BINS, ZOOM_BINS = 36, 16, 9

Hits = Array
"""Rows of a feature's number, an entry near it, their distance in bits, and the cut-off."""


def build_word_index(features: Column[Arrays]) -> Arrays:
    """Index the views' `LocalFeatures`. It reads them twice, and holds a few views' at a time."""
    index = _train(features)
    word_count = index["centroids"].shape[1] ** 2
    of_views = list(map_in_order(lambda v: _words(features[v], index), range(len(features))))
    counts = [len(each) for each in of_views]
    words = np.full((max(counts), len(features)), word_count, np.int32)
    for view, count in enumerate(counts):
        words[:count, view] = of_views[view]
    starts = np.r_[0, np.bincount(words.ravel(), minlength=word_count + 1).cumsum()[:-1]]
    # Within a word the strongest features come first, since a search may not read all of it.
    slots = np.empty(words.shape, np.int32)
    slots.ravel()[np.argsort(words.ravel(), kind="stable")] = np.arange(words.size, dtype=np.int32)
    fields = _entries(features, 0, index)
    entries = {name: np.zeros((starts[-1], *a.shape[1:]), a.dtype) for name, a in fields.items()}

    def enter(view: int) -> None:
        for name, values in _entries(features, view, index).items():
            entries[name][slots[: len(values), view]] = values

    list(map_in_order(enter, range(len(features))))
    return index | {"starts": starts} | _in_blocks(entries)


def mend_word_index(index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
    """Drop the entries of removed views and merge in those of added ones: see `Method.mend`."""
    starts = index["starts"]
    owners = moved_to.astype(np.int32)[index["views"][: starts[-1]]]
    kept = np.flatnonzero(owners >= 0)
    starts = np.searchsorted(kept, starts)
    added, words, ranks = [], [np.zeros(0, int)], [np.zeros(0)]
    for view in range(moved_to.max() + 1, len(features)):
        added.append(_entries(features, view, index))
        words.append(_words(features[view], index))
        ranks.append(np.linspace(0, 1, len(words[-1]), endpoint=False))
    word, rank = np.concatenate(words), np.concatenate(ranks)
    order = np.lexsort((rank, word))
    # A feature goes as far down its word's entries as it is down its view's features.
    before = (starts[word] + rank * np.diff(starts)[word]).astype(int)[order]
    rows = np.insert(kept, before, len(owners) + order)
    entries = {}
    for name, like in _entries(features, 0, index).items():
        old = owners if name == "views" else index[name].reshape(-1, *like.shape[1:])[: len(owners)]
        merged = np.concatenate([old, *(new[name] for new in added)])
        entries[name] = merged.take(rows, 0).astype(like.dtype, copy=False)
    starts[1:] += np.bincount(word, minlength=len(starts) - 1).cumsum()
    return index | {"starts": starts} | _in_blocks(entries)


def _words(arrays: Arrays, index: Arrays) -> Array:
    descriptors = unpacked(arrays["descriptors"])
    return _nearest_words(descriptors, index["centroids"], 1)[:, 0].astype(np.int32)


def _entries(features: Column[Arrays], view: int, index: Arrays) -> Arrays:
    """What the index holds of each feature of a view."""
    local = LocalFeatures.from_arrays(features[view])
    xy = local.upright_xy / QUANTUM_PX
    return {
        "views": np.full(len(xy), view, np.min_scalar_type(len(features))),
        "signatures": _bits(_sides(local.descriptors, index) > 0),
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
        self._reads, self._centroids, self._neighbours = (
            round(np.interp(np.log1p(len(index["views"])), np.log(ENTRIES), each))
            for each in (BLOCKS, CENTROIDS, NEIGHBOURS)
        )

    def shortlist(self, frame: LocalFeatures, expected: Sequence[int] = ()) -> tuple[Array, Array]:
        """The views that the frame resembles most and those `expected`, best first, with votes."""
        return self.vote(frame, self.search(frame), expected)

    def search(self, frame: LocalFeatures) -> Hits:
        if not (len(self._index["views"]) and len(frame.xy)):
            return np.zeros((0, 4), int)
        return by_halves(self._search, frame.descriptors, np.arange(len(frame.xy)))

    def vote(
        self, frame: LocalFeatures, hits: Hits, expected: Sequence[int]
    ) -> tuple[Array, Array]:
        if not len(hits):
            return np.zeros(0, int), np.zeros(0)
        feature, entry, distance, background = hits.T
        view = self._index["views"].take(entry).astype(np.intp)
        keypoints = self._index["keypoints"].take(entry, 0)
        shift = _upright_xy(keypoints) - frame.upright_xy[feature]
        is_fixed = fixed_hits(frame, feature, view, np.abs(shift), distance < COPY_BITS)
        weight = (background - distance + 0.5) * np.where(is_fixed, FIXED_WEIGHT, 1)
        # A row of windows matches many times over, so such bursts share their weight.
        for key in (entry, view * len(frame.xy) + feature):
            burst = key % BURST_BINS
            weight *= np.sqrt(weight / np.bincount(burst, weight)[burst])
        totals = np.bincount(view, weight)
        voted = np.flatnonzero(totals)
        views = np.union1d(
            voted[np.argsort(-totals[voted])[:SHORTLIST_VIEWS]], np.array(expected, int)
        )
        rank = np.full(max(len(totals), views[-1] + 1), -1)
        rank[views] = np.arange(len(views))
        kept = np.flatnonzero(rank[view] >= 0)
        cell = _motion_cells(frame, feature[kept], keypoints.take(kept, 0))
        votes = _agreeing_votes(rank[view[kept]], cell, weight[kept], len(views))
        order = np.argsort(-votes)
        return views[order], votes[order]

    def _search(self, descriptors: Array, numbers: Array) -> Hits:
        blocks = self._blocks(descriptors)
        sides = _sides(descriptors, self._index)
        own, sure = (np.tile(_bits(x), BLOCK)[:, None] for x in (sides > 0, abs(sides) > UNSURE))
        distance = np.empty((*blocks.shape, BLOCK), np.int32)
        batch = BATCH // self._reads
        for rows in (slice(start, start + batch) for start in range(0, len(blocks), batch)):
            difference = self._index["signatures"].take(blocks[rows], 0)
            difference ^= own[rows]
            difference &= sure[rows]
            _count_bits(difference, distance[rows])
        distance[:, 1:][blocks[:, 1:] == blocks[:, :-1]] = BITS  # read twice
        # With its column in the low bits, a distance says where it came from.
        keys = distance.reshape(-1, self._reads * BLOCK)
        keys <<= COLUMN_BITS
        keys |= np.arange(keys.shape[1], dtype=np.int32)
        keys.partition(self._neighbours)
        column = keys[:, : self._neighbours] % 2**COLUMN_BITS
        nearest = keys[:, : self._neighbours + 1] >> COLUMN_BITS
        entry = np.take_along_axis(blocks, column // BLOCK, 1) * BLOCK + column % BLOCK
        fields = np.broadcast_arrays(numbers[:, None], entry, nearest[:, :-1], nearest[:, -1:])
        return np.reshape(fields, (4, -1)).T

    def _blocks(self, descriptors: Array) -> Array:
        """For each feature, in order, the blocks of its nearest words, filled up with the next."""
        words = _nearest_words(descriptors, self._index["centroids"], self._centroids)
        start, end = self._index["starts"][words], self._index["starts"][words + 1]
        first = start // BLOCK
        reached = np.where(end > start, (end - 1) // BLOCK + 1 - first, 0).cumsum(1)
        reached[:, -1] = self._reads
        counts = np.diff(np.minimum(reached, self._reads), prepend=0).ravel()
        blocks = np.repeat(first.ravel() - (counts.cumsum() - counts), counts)
        blocks += np.arange(len(blocks))
        return np.sort(blocks.reshape(-1, self._reads) % len(self._index["signatures"]))


def _train(features: Column[Arrays]) -> Arrays:
    """The centroids of each half, and the planes whose sides make a signature."""
    random = np.random.default_rng(0)
    chosen = random.permutation(len(features))[:TRAINING_VIEWS]
    sample = unpacked(np.vstack([features[view]["descriptors"] for view in chosen]))
    dimensions, entries = sample.shape[1], 1 + len(sample) * len(features) / len(chosen)
    bits = int(np.clip(np.ceil(np.log2(entries / ENTRIES_PER_WORD) / 2), 3, 11))
    filler = random.normal(0, dimensions**-0.5, (2**bits, dimensions))  # views may be blank
    product = faiss.ProductQuantizer(dimensions, 2, bits)
    product.cp.niter, product.cp.min_points_per_centroid = 10, 1
    product.cp.max_points_per_centroid = 128
    sample = np.vstack([sample, filler], dtype=np.float32)
    product.train(sample)
    rotations = np.linalg.qr(random.normal(size=(BITS // dimensions, dimensions, dimensions)))[0]
    return {
        "centroids": faiss.vector_to_array(product.centroids).reshape(2, 2**bits, -1),
        "planes": np.hstack(list(rotations), dtype=np.float32),
        "mean": sample.mean(0),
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


def _sides(descriptors: Array, index: Arrays) -> Array:
    """How far each descriptor lies from each of a signature's planes."""
    return (descriptors - index["mean"]) @ index["planes"]


def _bits(flags: Array) -> Array:
    return np.packbits(flags, axis=1).view(np.uint64)


def _count_bits(signatures: Array, counts: Array) -> None:
    """Write each signature's set bits to `counts`. NumPy cannot before its version 2."""
    zero = np.zeros(BITS // 8, np.uint8)
    first, second, out = map(faiss.swig_ptr, (zero, signatures.view(np.uint8), counts))
    faiss.hammings(first, second, 1, counts.size, len(zero), out)  # type: ignore[attr-defined]


def _upright_xy(keypoints: Array) -> Array:
    return (keypoints[:, :2].astype(np.float32) * QUANTUM_PX).view(np.complex64)[:, 0]


def _motion_cells(frame: LocalFeatures, feature: Array, keypoints: Array) -> Array:
    """The zoom and the shift that each match implies, binned."""
    steps = np.clip(keypoints[:, 2] - frame.levels[feature].astype(int), -4, 4)
    half_zoom = (LEVEL_STEP ** (np.arange(-4, 5, dtype=np.float32) / 2))[steps + 4]
    shift = _upright_xy(keypoints) * (1 / half_zoom) - frame.upright_xy[feature] * half_zoom
    x, y = (
        np.clip(part / SHIFT_BIN_PX + SHIFT_BINS / 2, 0, SHIFT_BINS - 1).astype(int)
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
