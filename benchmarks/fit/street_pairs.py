"""The labels that `streets` gives for free: which blobs match on another day, and which elsewhere.

They follow from the shipped descriptor, so fit that twice after a change to the features.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, wraps
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from benchmarks.fit.correspondence import agreeing, grown
from benchmarks.streets_data import streets
from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.image import size_of
from buildrec_ros.features.keypoints import find_blobs
from buildrec_ros.features.local import LocalFeatures, equalized_pyramid, working_copy
from buildrec_ros.features.patches import Gradients, describe
from buildrec_ros.recognition.retrieval.words import WordIndex, build_word_index

CACHE = Path(gettempdir(), "buildrec_fit")  # delete it after a change to the features
BLOBS, STRONG_BLOBS = 2000, 1000
PARTNERS = 2
MIN_SEEDS, MIN_CONFUSING = 20, 10
ELSEWHERE_M = 200
STILL_SHARE = 0.008  # of the image's size, by which the watermark's matches move at most

Pairs = dict[tuple[int, int], Array]
"""For two photographs, rows of the numbers of two blobs."""


@dataclass(frozen=True)
class Blobs:
    """A photograph's strongest blobs wherever they lie, and its equalised copy of half the size."""

    size: tuple[int, int]
    shares: Array
    levels: Array
    histograms: Array
    grey: Image

    def features(self, count: int = BLOBS) -> LocalFeatures:
        xy, levels = self.shares[:count] * np.float32(self.size) - 0.5, self.levels[:count]
        descriptors = describe(self.histograms[:count].astype(np.float32))
        lasting = np.ones(len(xy), np.float32)
        return LocalFeatures(self.size, 0.0, xy, levels, descriptors, self.grey, lasting, self.size)


def kept(function: Callable) -> Callable:
    """Each result takes minutes, and serves several scripts."""

    @cache
    @wraps(function)
    def result():
        path = CACHE / f"{function.__name__}.pickle"
        if not path.exists():
            CACHE.mkdir(0o700, exist_ok=True)
            path.write_bytes(pickle.dumps(function()))
        return pickle.loads(path.read_bytes())

    return result


def blobs_of(image: Image) -> Blobs:
    levels = equalized_pyramid(working_copy(image))
    shares, level_of, _ = find_blobs(levels, BLOBS)
    histograms = Gradients.of(levels, roll=0).histograms(shares, level_of)
    grey = levels[2].astype(np.uint8)
    return Blobs(size_of(levels[0]), shares, level_of, histograms.astype(np.float16), grey)


@kept
def street_blobs() -> list[Blobs]:
    return [blobs_of(streets().image(index)) for index in range(len(streets().names))]


@kept
def lasting_pairs() -> Pairs:
    """Between each query and the nearest references, and each reference and the nearest queries."""
    data, blobs, pairs = streets(), street_blobs(), {}
    features = lru_cache(200)(lambda index: blobs[index].features())
    is_query = np.arange(len(blobs)) >= data.references
    for ours in np.flatnonzero(~data.held_out).tolist():
        others = np.flatnonzero(data.alike(ours) & (is_query != is_query[ours]))
        for theirs in others[np.argsort(data.distances(ours)[others])][:PARTNERS].tolist():
            if (theirs, ours) not in pairs:
                both = features(ours), features(theirs)
                seeds = _moving(*both, agreeing(*both))
                found = grown(*both, seeds) if len(seeds) >= MIN_SEEDS else seeds[:0]
                pairs[ours, theirs] = _moving(*both, found)
    return {key: found for key, found in pairs.items() if len(found)}


@kept
def confusing_pairs() -> Pairs:
    """Between each photograph and the references of other places that it resembles most."""
    data, blobs, pairs = streets(), street_blobs(), {}
    used = np.flatnonzero(~data.held_out)
    views = [blobs[index].features(STRONG_BLOBS) for index in used[used < data.references]]
    words = WordIndex(build_word_index(Column(len(views), lambda i: views[i].to_arrays())))
    for ours in used.tolist():
        frame, shortlist = blobs[ours].features(STRONG_BLOBS), []
        if len(frame.xy):
            shortlist = words.shortlist(frame)[0]
            shortlist = shortlist[data.distances(ours)[used[shortlist]] > ELSEWHERE_M]
        for view in shortlist[:PARTNERS]:
            pairs[ours, int(used[view])] = _moving(frame, views[view], agreeing(frame, views[view]))
    return {key: found for key, found in pairs.items() if len(found) >= MIN_CONFUSING}


def _moving(first: LocalFeatures, second: LocalFeatures, pairs: Array) -> Array:
    shifts = np.abs(first.shares[pairs[:, 0]] - second.shares[pairs[:, 1]])
    return pairs[shifts.max(1, initial=0) > STILL_SHARE]
