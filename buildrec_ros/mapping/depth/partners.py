"""Choosing the views against which a view is triangulated."""

from collections.abc import Mapping

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform

NEIGHBOURS = 96
MAX_CANDIDATES = 6
MAX_TURN_DEG = 85.0
MIN_BASELINE = 1e-3  # in the map's units


class Partners:
    """Finds nearby views that look the same way, whichever landmark they belong to."""

    def __init__(self, poses: Mapping[int, Transform], labels: Array) -> None:
        from scipy.spatial import KDTree  # slow to import, and only building needs it

        self._poses, self._views = poses, np.array(list(poses))
        self._labels, self._own_labels = labels, labels[self._views]
        self._positions = np.array([pose.translation for pose in poses.values()])
        self._axes = np.array([pose.rotation[:, 2] for pose in poses.values()])
        self._tree = KDTree(self._positions)

    def of(self, view: int) -> list[int]:
        """A few views, best first, on all sides and at growing baselines."""
        pose = self._poses[view]
        distances, near = self._tree.query(
            pose.translation, range(1, min(NEIGHBOURS, len(self._views)) + 1)
        )
        cosines = self._axes[near] @ pose.rotation[:, 2]
        usable = (distances > MIN_BASELINE) & (cosines > np.cos(np.radians(MAX_TURN_DEG)))
        distances, near, cosines = distances[usable], near[usable], cosines[usable]
        foreign = self._own_labels[near] != self._labels[view]
        chosen: list[int] = []
        for i in np.argsort(distances * (2 - cosines) * (1 + foreign), kind="stable"):
            gaps = np.linalg.norm(self._positions[chosen] - self._positions[near[i]], axis=1)
            alike = self._axes[chosen] @ self._axes[near[i]] > np.cos(np.radians(30))
            if not (alike & (gaps < 0.4 * distances[i])).any():
                chosen.append(near[i])
            if len(chosen) == MAX_CANDIDATES:
                break
        return self._views[chosen].tolist()
