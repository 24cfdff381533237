"""The features that two shots have in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.mapping.reconstruction.visual.shots import Shot
from buildrec_ros.recognition.matching import QUICK, THOROUGH, GroupedView, match
from buildrec_ros.threads import map_in_order

MAX_DISTANCE_RATIO = 0.9
EPIPOLAR_NOISES, MOVING_NOISES = 3.0, 10.0
MIN_MATCHES, MIN_SHARE = 20, 0.2
AMPLE_MATCHES = 500  # with fewer, a shot is matched further back, and more thoroughly
LEAST_BACK, MOST_BACK = 2, 6


@dataclass(frozen=True)
class Pair:
    """`ours` are features of the `later` shot, and `theirs` the same ones in the `earlier`."""

    later: int
    earlier: int
    ours: Array
    theirs: Array


class Matcher:
    def __init__(self, shots: Sequence[Shot]) -> None:
        self._shots = shots
        self._view = lru_cache(4 * MOST_BACK)(lambda index: shots[index].view())

    def with_predecessors(self) -> Iterator[list[Pair]]:
        """For each shot, its pairs with those just before it, nearest first."""
        return map_in_order(self._backwards, range(len(self._shots)))

    def pair(self, later: int, earlier: int, effort: int = THOROUGH) -> Pair | None:
        """The matches that one epipolar geometry explains, if they are too many for chance."""
        ours, theirs = _distinct(self._view(later), self._view(earlier), effort)
        if len(ours) < MIN_MATCHES:
            return None
        a, b = self._shots[later], self._shots[earlier]
        here, there = _undistorted(a, ours), _undistorted(b, theirs)
        flow = np.linalg.norm(a.xy[ours] - b.xy[theirs], axis=1) / a.noise_px[ours]
        on_camera = (flow < 1) & (np.quantile(flow, 0.75) > MOVING_NOISES)  # a bonnet, or a clock
        usable = np.flatnonzero(np.isfinite(here + there).all(1) & ~on_camera)
        if len(usable) < MIN_MATCHES:
            return None
        limit_px = EPIPOLAR_NOISES * float(np.median(a.noise_px[ours]))
        try:
            _, inliers = cv2.findFundamentalMat(
                here[usable], there[usable], cv2.USAC_FAST, limit_px, 0.99, 2000
            )
        except cv2.error:  # it may fail an assertion on two copies of a picture
            return None
        if inliers is None or inliers.sum() < max(MIN_MATCHES, MIN_SHARE * len(usable)):
            return None
        kept = usable[inliers[:, 0] > 0]
        return Pair(later, earlier, ours[kept], theirs[kept])

    def _backwards(self, later: int) -> list[Pair]:
        pairs: list[Pair] = []
        for back in range(1, min(later, MOST_BACK) + 1):
            found = sum(len(pair.ours) for pair in pairs)
            if found >= AMPLE_MATCHES and back > LEAST_BACK:
                break
            pair = self.pair(later, later - back, QUICK)
            if found < AMPLE_MATCHES and (pair is None or len(pair.ours) < AMPLE_MATCHES / 2):
                pair = self.pair(later, later - back)
            pairs += [pair] if pair else []
        return pairs


def _distinct(frame: GroupedView, view: GroupedView, effort: int) -> tuple[Array, Array]:
    """Mutual matches that pass Lowe's ratio test."""
    nearest = match(frame.features, view, effort)
    squared = 1.0001 - nearest.similarity[nearest.mutual]
    kept = nearest.mutual[squared < MAX_DISTANCE_RATIO**2 * (squared + nearest.margin)]
    return nearest.in_frame[kept].astype(np.int32), nearest.in_view[kept].astype(np.int32)


def _undistorted(shot: Shot, features: Array) -> Array:
    camera, xy = shot.photo.camera, shot.xy[features].astype(float)
    return camera.rays(xy)[:, :2] * camera.focal_px if camera else xy
