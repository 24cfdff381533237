"""Finding poses that the photographs contradict."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import permutations

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import View
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.checks.conventions import check_convention, check_focal_length
from buildrec_ros.mapping.checks.pair import ViewPair
from buildrec_ros.mapping.depth.partners import Partners

SAMPLE = 10  # pairs, and as many again of those that turn most
WITNESSES = 4
POSITION_ERROR_M = 0.2  # what a robot's own poses may be off by
MAX_SHIFT = 0.015  # of the distance to the points
MAX_STRETCH = 0.06  # of the distance to the witness
MAX_DIRECTION_RAD = 0.08
MAX_TURN_DEG = 4.0
MAX_MISPLACED = 0.2  # of the views: where more seem so, the poses are rough and not mistyped


def is_doubtful(row: Arrays) -> bool:
    """Whether a view's `points` leave room for its pose to be plainly wrong."""
    if not row or len(row["partners"]) < 2:
        return True
    shift = row["position_error"][0] * np.median(row["inverse_depth"])
    return bool(max(row["drift_rad"][0], shift) > MAX_SHIFT / 3)


class PoseCheck:
    """Checks the `new` views, with the help of all `among` which they lie."""

    def __init__(
        self,
        views: Column[View],
        labels: Array,
        image: Callable[[int], CalibratedImage],
        new: Sequence[int],
        among: Sequence[int],
        metric: bool,
    ) -> None:
        self._views, self._labels, self._error_m = views, labels, POSITION_ERROR_M * metric
        self._poses = {index: pose for index in among if (pose := views[index].map_from_lens)}
        self._new = [index for index in new if index in self._poses]
        self._image = image
        self._near = Partners(self._poses, labels).of if self._new else lambda _: []

    def refuse_shared_faults(self) -> None:
        """Raise InputError if the poses have another convention, or the camera another lens.

        Poses that state an error were fitted to these very images, so they cannot tell.
        """
        poses, labels = self._poses, self._labels
        new = [index for index in self._new if not any(self._views[index].pose_error)]
        # Whatever is wrong with the poses, views that follow each other tend to overlap.
        following = [(i, i + 1) for i in new if i + 1 in poses and labels[i] == labels[i + 1]]
        turning = sorted(following, key=lambda ab: -poses[ab[0]].distance_to(poses[ab[1]])[1])
        chosen = {*following[:: len(following) // SAMPLE + 1], *turning[:SAMPLE]}
        if len(chosen) < SAMPLE and len(new) > 1:
            chosen |= {(min(i, j), max(i, j)) for i in new[:SAMPLE] for j in self._near(i)[:1]}
        pairs = [(self._pair(a, b), poses[a], poses[b]) for a, b in sorted(chosen)]
        pairs = [each for each in pairs if each[0].overlaps]
        check_convention(pairs, self._error_m)
        check_focal_length(pairs)

    def misplaced(self, doubtful: Sequence[int]) -> list[int]:
        """Which of these views and their partners were taken elsewhere. A warning names each."""
        pair = lru_cache(4 * WITNESSES**2)(self._pair)
        around = (self._near(view) for view in doubtful if view in self._poses and self._new)
        suspects = sorted(set(doubtful).union(*around).intersection(self._new))
        found = {view: pose for view in suspects if (pose := self._true_pose(view, pair))}
        if len(found) > max(MAX_MISPLACED * len(self._new), 1):
            return []
        for view, pose in found.items():
            shift, turn_deg = self._poses[view].distance_to(pose)
            logging.getLogger(__name__).warning(
                "the views around %s show that it was taken %.1f %s and %.0f° from its pose, "
                "which is left out",
                *(self._views[view].name, shift, "m" if self._error_m else "units", turn_deg),
            )
        return list(found)

    def _true_pose(self, view: int, pair: Callable[[int, int], ViewPair]) -> Transform | None:
        """Where pairs of other views put this one, unless any of them agrees with its pose.

        A pair fits whatever its baseline's length. So no view may be in all the pairs, unless ours
        also contradicts both of a pair's directions.
        """
        poses, found, fitted = self._poses, {}, partial(self._fitted, pair)
        witnesses = self._witnesses(view)
        for a, b in sorted(
            permutations(witnesses, 2), key=lambda ab: sum(map(witnesses.index, ab))
        ):
            if not (pair(a, view).overlaps and (motion := fitted(a, b))):
                continue
            if resected := pair(a, b).resect(motion, pair(a, view)):
                pose, stretch = poses[a] @ resected[0], np.linalg.norm(resected[0].translation)
                limit = self._error_m + MAX_SHIFT * resected[1] + MAX_STRETCH * stretch
                shift, turn_deg = poses[view].distance_to(pose)
                if shift < limit and turn_deg < MAX_TURN_DEG:
                    return None
                found[a, b] = pose, limit
        for (a, b), (pose, limit) in found.items():
            agreed = [set(ab) for ab, each in found.items() if pose.distance_to(each[0])[0] < limit]
            contradicts = all(pair(i, view).overlaps and not fitted(i, view) for i in (a, b))
            if contradicts or not set.intersection(*agreed):
                return pose
        return None

    def _fitted(self, pair: Callable[[int, int], ViewPair], a: int, b: int) -> Transform | None:
        return pair(a, b).fitted(
            self._poses[b].inverse() @ self._poses[a], self._error_m, MAX_DIRECTION_RAD
        )

    def _witnesses(self, view: int) -> list[int]:
        """The views around its pose and, as that may be far off, those before and after it."""
        in_order = [
            other
            for other in (view - 1, view + 1, view - 2, view + 2)
            if other in self._poses and self._labels[other] == self._labels[view]
        ]
        return list(dict.fromkeys(self._near(view)[:WITNESSES] + in_order))

    def _pair(self, first: int, second: int) -> ViewPair:
        return ViewPair.of(self._image(first), self._image(second))
