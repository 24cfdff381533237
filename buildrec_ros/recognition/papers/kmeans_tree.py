"""Hierarchical k-means (Nistér and Stewénius, 2006)."""

from collections import deque
from dataclasses import dataclass

import faiss
import numpy as np

from buildrec_ros.arrays import Array

ITERATIONS = 8


@dataclass(frozen=True)
class KMeansTree:
    """Nodes in breadth-first order. Node i's children are those from `first[i]` to `first[i + 1]`.

    Node 0 is the root. `centres` are bytes, and `half_norms` half their squared lengths.
    """

    centres: Array
    half_norms: Array
    first: Array

    @classmethod
    def grow(cls, points: Array, branching: int, depth: float, leaf_size: int) -> "KMeansTree":
        """Divide byte vectors until `depth`, or until a cluster has at most `leaf_size`."""
        centres, first = [np.zeros((1, points.shape[1]), np.uint8)], [1]
        waiting = deque([(np.arange(len(points)), 0)])
        while waiting:
            members, level = waiting.popleft()
            first.append(first[-1])
            if level >= depth or len(members) <= leaf_size:
                continue
            means, nearest = _cluster(points[members], branching)
            used = np.unique(nearest)
            if len(used) > 1:  # equal points stay together, and dividing them would never end
                centres.append(means[used])
                first[-1] += len(used)
                waiting.extend((members[nearest == child], level + 1) for child in used)
        stacked = np.vstack(centres)
        return cls(stacked, _half_norms(stacked), np.array(first, np.int32))

    def passes(self, points: Array) -> tuple[Array, Array]:
        """The nodes below the root that points pass on their way down, and how many pass each."""
        values, nodes = points.astype(np.float32), np.zeros(len(points), int)
        passed = [nodes[:0]]
        while (inner := self.first[nodes + 1] > self.first[nodes]).any():
            values, nodes = values[inner], nodes[inner]
            start, end = self.first[nodes, None], self.first[nodes + 1, None]
            children = np.minimum(start + np.arange((end - start).max()), end - 1)
            products = self.centres[children].astype(np.float32) @ values[:, :, None]
            nearest = (self.half_norms[children] - products[:, :, 0]).argmin(1)
            nodes = start[:, 0] + nearest
            passed.append(nodes)
        return np.unique(np.concatenate(passed), return_counts=True)


def _cluster(points: Array, count: int) -> tuple[Array, Array]:
    """At most `count` centres in bytes, and the nearest to each point."""
    values, centres = points.astype(np.float32), points
    if len(points) > count:
        kmeans = faiss.Kmeans(values.shape[1], count, niter=ITERATIONS, min_points_per_centroid=1)
        kmeans.train(values)
        centres = np.asarray(kmeans.centroids).round().clip(0, 255).astype(np.uint8)
    return centres, (_half_norms(centres) - values @ centres.T.astype(np.float32)).argmin(1)


def _half_norms(vectors: Array) -> Array:
    return np.einsum("nd,nd->n", vectors, vectors, dtype=np.float32) / 2
