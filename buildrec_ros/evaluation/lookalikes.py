"""Finding views of different landmarks that match each other, whatever the database's method.

ORB proposes pairs, as it is quick. SIFT confirms them, as rows of windows fool it less.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import faiss
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.sift import sift
from buildrec_ros.threads import map_in_order

FEATURES, VOTERS = 500, 200
BITS = 256
NEIGHBOURS = 8
RIVALS_CHECKED = 3
MAX_RATIO = 0.85
MAX_ERROR_PX = 4.0
MIN_PROPOSED, MIN_MATCHES = 14, 20
SIFT_FEATURES, CACHED_VIEWS = 300, 500
SAME_PLACE_M = 25.0
POINTS_PER_LIST = 40  # the fewest from which faiss trains without a warning


@dataclass(frozen=True, slots=True)
class Sketch:
    """A view's points and their binary descriptors."""

    xy: Array
    codes: Array


def sketch(grey: Image) -> Sketch:
    """By ORB, strongest first."""
    orb = cv2.ORB.create(FEATURES, scaleFactor=1.3, nlevels=5, edgeThreshold=16, fastThreshold=15)
    keypoints, codes = orb.detectAndCompute(grey, None)
    if not keypoints:
        return Sketch(np.zeros((0, 2), np.float32), np.zeros((0, BITS // 8), np.uint8))
    order = np.argsort([-each.response for each in keypoints], kind="stable")
    return Sketch(np.asarray(cv2.KeyPoint.convert(keypoints))[order], codes[order])


def find_lookalikes(
    sketches: Sequence[Sketch], labels: Array, positions: Array, grey: Callable[[int], Image]
) -> Iterator[tuple[int, int, int]]:
    """Two sketches with different labels, and how many of their points fit one homography.

    Views from about the same position rightly match, as on a route. An unknown position is NaN.
    `grey` loads the image of a sketch.
    """
    codes = np.vstack([each.codes[:VOTERS] for each in sketches])
    owners = np.repeat(np.arange(len(sketches)), [len(each.codes[:VOTERS]) for each in sketches])
    if len(codes) < 2 * MIN_MATCHES:
        return
    lists = min(math.isqrt(len(codes)), len(codes) // POINTS_PER_LIST)
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(BITS), BITS, lists)
    index.cp.niter, index.cp.max_points_per_centroid, index.nprobe = 2, POINTS_PER_LIST, 2
    index.train(codes)
    index.add(codes)

    @lru_cache(CACHED_VIEWS)
    def by_sift(view: int) -> Sketch:
        xy, descriptors = sift(grey(view), SIFT_FEATURES)
        median = np.sort(descriptors, axis=1)[:, descriptors.shape[1] // 2, None]
        return Sketch(xy, np.packbits(descriptors > median, axis=1))

    def rivals(view: int) -> list[tuple[int, int, int]]:
        nearest = index.search(sketches[view].codes[:VOTERS], NEIGHBOURS)[1]
        voted = owners[nearest[nearest >= 0]]
        is_near = np.linalg.norm(positions[voted] - positions[view], axis=1) < SAME_PLACE_M
        is_rival = (labels[voted] != labels[view]) & ~is_near
        others, votes = np.unique(voted[is_rival], return_counts=True)
        likeliest = others[np.argsort(-votes, kind="stable")[:RIVALS_CHECKED]].tolist()
        proposed = (o for o in likeliest if _matches(sketches[view], sketches[o]) >= MIN_PROPOSED)
        return [(view, other, _matches(by_sift(view), by_sift(other))) for other in proposed]

    detailed = (view for view, each in enumerate(sketches) if len(each.codes) >= MIN_MATCHES)
    for pairs in map_in_order(rivals, detailed):
        yield from (pair for pair in pairs if pair[2] >= MIN_MATCHES)


def _matches(ours: Sketch, theirs: Sketch) -> int:
    if min(len(ours.xy), len(theirs.xy)) < MIN_PROPOSED:
        return 0
    distances, nearest = faiss.knn_hamming(ours.codes, theirs.codes, 2)
    good = np.flatnonzero(distances[:, 0] < MAX_RATIO * distances[:, 1])
    good = good[np.unique(nearest[good, 0], return_index=True)[1]]
    if len(good) < MIN_PROPOSED:
        return 0
    pairs = ours.xy[good], theirs.xy[nearest[good, 0]]
    inliers = cv2.findHomography(*pairs, cv2.USAC_DEFAULT, MAX_ERROR_PX, maxIters=500)[1]
    return 0 if inliers is None else int(inliers.sum())
