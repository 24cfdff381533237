"""Finding, for the features of a frame, the most similar ones of a view.

The view's features are kept in equal groups of like ones, and each group is compared only with
the frame's features that resemble it most. That is an eighth of the work, and loses few matches.
It is an inverted file with balanced lists, which the frame's features probe.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.features.local import LocalFeatures

LEAST_GROUP = 50
QUICK, THOROUGH = 4, 10  # groups that a feature is compared with, on average
BEST_GROUP_SHARE = 0.8  # how far a feature that suits another group better must give way
SPLIT_ROUNDS = 5
RIVAL_DISTANCE_PX = 10  # a nearer feature is the same blob at another scale


@dataclass(frozen=True)
class GroupedView:
    """A view's features, and a row of their indices for each group."""

    features: LocalFeatures
    members: Array

    @classmethod
    def of(cls, features: LocalFeatures) -> "GroupedView":
        """A few of the weakest features may be left over."""
        count = len(features.xy)
        splits = int(np.log2(max(count / LEAST_GROUP, 1)))
        members = np.arange(count - count % 2**splits, dtype=np.int16)[None]
        for _ in range(splits):
            order = _order_for_halving(features.descriptors[members])
            members = np.take_along_axis(members, order, 1).reshape(2 * len(members), -1)
        return cls(features, members)

    @cached_property
    def columns(self) -> Array:
        """A matrix for each group, with its descriptors as columns."""
        return self.features.descriptors.take(self.members, 0).swapaxes(1, 2)

    def to_arrays(self) -> Arrays:
        groups = np.empty(self.members.size, np.uint8)
        groups[self.members] = np.arange(len(self.members))[:, None]
        return self.features.to_arrays() | {"groups": groups}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "GroupedView":
        groups = arrays["groups"]
        members = np.argsort(groups, kind="stable").reshape(int(groups.max(initial=0)) + 1, -1)
        return cls(LocalFeatures.from_arrays(arrays), members)


@dataclass(frozen=True)
class Nearest:
    """Pairs of a frame's feature and the most similar one of a view.

    `mutual` lists the pairs in which the frame's feature is in turn the most similar, and `margin`
    says for each of those how far it beats its best rival elsewhere in the view.
    """

    in_frame: Array
    in_view: Array
    similarity: Array
    mutual: Array
    margin: Array

    def without(self, unwanted: Array) -> "Nearest":
        """Less the pairs that a mask marks."""
        kept, stays = ~unwanted, ~unwanted[self.mutual]
        mutual = (kept.cumsum() - 1)[self.mutual[stays]]
        pairs = self.in_frame[kept], self.in_view[kept], self.similarity[kept]
        return Nearest(*pairs, mutual, self.margin[stays])


def match(frame: LocalFeatures, view: GroupedView, effort: int) -> Nearest:
    probes = _probes(frame.descriptors, view.columns, effort)
    table = frame.descriptors.take(probes, 0) @ view.columns
    # From here on, a row is one feature of the frame against one group.
    rows, probe = table.reshape(probes.size, -1), probes.ravel()
    group, column = np.arange(probes.size) // probes.shape[1], rows.argmax(1)
    similarity, in_view = rows[np.arange(len(rows)), column], view.members[group, column]
    pairs = np.flatnonzero(similarity == _largest_by(probe, similarity)[probe])
    mutual = np.flatnonzero(similarity[pairs] >= table.max(1)[group[pairs], column[pairs]])

    xy, kept = view.features.upright_xy, pairs[mutual]
    spot = np.zeros(len(frame.xy), np.complex64)
    spot[probe[kept]] = xy[in_view[kept]]
    elsewhere = np.abs(xy[in_view] - spot[probe]) >= RIVAL_DISTANCE_PX
    in_other_groups = _largest_by(probe, similarity * elsewhere)[probe[kept]]
    elsewhere = np.abs(xy[view.members][group[kept]] - xy[in_view[kept], None]) >= RIVAL_DISTANCE_PX
    margin = similarity[kept] - np.maximum(in_other_groups, (rows[kept] * elsewhere).max(1))
    return Nearest(probe[pairs], in_view[pairs], similarity[pairs], mutual, margin)


def _order_for_halving(groups: Array) -> Array:
    """Each group's descriptors along a direction that parts them well: 2-means, in equal halves."""
    centred = groups - groups.mean(1, keepdims=True)
    along = centred @ centred[:, 0, :, None]
    for _ in range(SPLIT_ROUNDS):
        along = centred @ (centred.swapaxes(1, 2) @ np.sign(along))
    return np.argsort(along[..., 0], kind="stable")


def _probes(descriptors: Array, columns: Array, effort: int) -> Array:
    """For each group, the frame's features that it suits best, set against their best group."""
    affinity = columns @ np.ones(columns.shape[2], np.float32) @ descriptors.T
    distance = BEST_GROUP_SHARE * affinity.max(0) - affinity
    count = min(-(-effort * len(descriptors) // len(columns)), len(descriptors))
    return np.argpartition(distance, count - 1)[:, :count]


def _largest_by(keys: Array, values: Array) -> Array:
    largest = np.full(keys.max() + 1, -1, values.dtype)
    np.maximum.at(largest, keys, values)
    return largest
