"""Which views show one place, and so support each other instead of competing."""

import math
from functools import cached_property, lru_cache, partial

import numpy as np

from buildrec_ros.recognition.comparison import compare
from buildrec_ros.recognition.matching import QUICK, GroupedView
from buildrec_ros.recognition.method import Model

SAME_PLACE_M = 50.0  # a street's far facades still match over this distance
SAME_PLACE_VIEWS = 16  # along a route without positions
OVERLAP_CONSISTENCY = 2.7
DECAY = 0.4  # of the consistency, from neighbours to views further apart
CACHED_PAIRS, SAMPLED_JOINTS = 4096, 5


class Neighbours:
    """Relates two views by their positions, their landmarks and their order."""

    def __init__(self, model: Model) -> None:
        self._model, self._labels = model, model.labels
        self._overlap = lru_cache(CACHED_PAIRS)(partial(_overlap, model))
        self._runs = np.flatnonzero(np.diff(model.labels, prepend=-1, append=-1))

    @cached_property
    def is_one_route(self) -> bool:
        """Whether the landmarks, whatever they are called, mostly overlap those stored next."""
        joints = self._runs[1:-1].tolist()
        sample = joints[:: 1 + len(joints) // SAMPLED_JOINTS]
        overlapping = sum(self._overlap(at - 1, at) > OVERLAP_CONSISTENCY for at in sample)
        return 2 * overlapping > len(sample)

    def distance_m(self, a: int, b: int) -> float:
        """NaN unless both have a position."""
        viewpoints = self._model.viewpoints
        return math.nan if viewpoints is None else math.dist(viewpoints[a, :2], viewpoints[b, :2])

    def is_on_route(self, view: int) -> bool:
        """Whether it has a position or lies in a stretch."""
        return self.in_stretch(view) or not math.isnan(self.distance_m(view, view))

    def same_place(self, a: int, b: int) -> bool:
        """Whether they are near, and not of two landmarks that have names."""
        distance_m, is_one = self.distance_m(a, b), self._labels[a] == self._labels[b]
        if math.isnan(distance_m):
            is_near = abs(a - b) <= SAME_PLACE_VIEWS
            return bool(is_one or (is_near and self.in_stretch(a) and self.in_stretch(b)))
        is_unnamed = self.in_stretch(a) or self.in_stretch(b)
        return bool(distance_m < SAME_PLACE_M and (is_one or is_unnamed))

    def linked(self, a: int, b: int) -> bool:
        """Whether their landmarks are pieces of one route, whatever they are called.

        Along a route each landmark's last view overlaps the next one's first, and views further
        apart overlap less. Twins that are stored side by side match from end to end.
        """
        if abs(a - b) > SAME_PLACE_VIEWS or self.distance_m(a, b) >= SAME_PLACE_M:
            return False
        first, last = (np.searchsorted(self._runs, sorted((a, b)), "right") - 1).tolist()
        return any(
            self._is_chain(self._runs[start : end + 2].tolist())
            for start, end in ((first - 1, last), (first, last + 1))
            if start >= 0 and end + 2 <= len(self._runs)
        )

    def _is_chain(self, bounds: list[int]) -> bool:
        """`bounds` are the first views of consecutive landmarks, and the end of the last."""
        links = [self._overlap(joint - 1, joint) for joint in bounds[1:-1]]
        if min(links) < OVERLAP_CONSISTENCY:
            return False
        spans = [(bounds[0], bounds[-1] - 1, min(links))]
        spans += [(bounds[i], bounds[i + 2] - 1, link) for i, link in enumerate(links)]
        return all(b == a + 1 or self._overlap(a, b) < link - DECAY for a, b, link in spans)

    def in_stretch(self, view: int) -> bool:
        return self._model.in_stretch is not None and bool(self._model.in_stretch[view])


def _overlap(model: Model, a: int, b: int) -> float:
    first, second = (GroupedView.from_arrays(model.features[view]) for view in (a, b))
    return compare(first.features, second, QUICK).evidence.consistency
