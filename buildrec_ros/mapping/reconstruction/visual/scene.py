"""Cameras, points, and which feature shows which point."""

from collections.abc import Sequence

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Similarity, Transform
from buildrec_ros.mapping.reconstruction.visual.lens import Lens
from buildrec_ros.mapping.reconstruction.visual.shots import Shot

NONE = -1
SOLID_PARALLAX_RAD = np.radians(1.0)
MAX_DEPTH_BASELINES = 500.0
MAX_ERROR_NOISES = 4.0
BATCH = 100_000


class Scene:
    """The features of all shots are numbered together, from `starts[shot]` on.

    `point_of` gives each feature's point, which bears the number of one of its features. A point
    is `solid` if its `parallax` tells its depth. `solid_since` is the shot that made it so.
    Shots of one `piece` share a frame, and a shot's `parent` is the one that it was placed from.
    """

    def __init__(self, shots: Sequence[Shot], lenses: Sequence[Lens]) -> None:
        self.shots, self.lenses = shots, lenses
        counts = [len(shot.xy) for shot in shots]
        self.starts = np.cumsum([0, *counts])
        self.shot_of = np.repeat(np.arange(len(shots), dtype=np.int32), counts)
        both = list(zip(shots, lenses, strict=True))
        self.seen = np.vstack([lens.nominal.rays(shot.xy)[:, :2] for shot, lens in both])
        self.noise = np.hstack([shot.noise_px / lens.nominal.focal_px for shot, lens in both])
        self.rays = np.c_[self.seen, np.ones(len(self.seen))]
        self.point_of = np.full(len(self.seen), NONE, np.int32)
        self.points, self.solid = np.zeros((len(self.seen), 3)), np.zeros(len(self.seen), bool)
        self.parallax = np.zeros(len(self.seen), np.float32)
        self.rotations = np.tile(np.eye(3), (len(shots), 1, 1))
        self.centres = np.zeros((len(shots), 3))
        self.piece, self.parent = np.full(len(shots), NONE), np.full(len(shots), NONE)
        self.solid_since = np.full(len(self.seen), len(shots), np.int32)

    @property
    def placed(self) -> Array:
        return np.flatnonzero(self.piece != NONE)

    @property
    def route(self) -> Array:
        """The way travelled up to each shot."""
        steps = np.linalg.norm(self.centres - self.centres[self.parent], axis=1)
        return np.cumsum(steps * (self.parent != NONE))

    def depths(self) -> Array:
        """For each shot, the median depth of its solid points, or 0."""
        depths = np.zeros(len(self.shots))
        for shot in self.placed:
            seen = self.observations([shot])
            if len(seen := seen[self.solid[self.point_of[seen]]]):
                depths[shot] = np.median(self.in_cameras(seen)[:, 2])
        return depths

    def ties(self) -> Array:
        """For each shot, the points that carry the scale over it: solid before, and seen since."""
        seen = self.observations(self.placed)
        seen = seen[self.solid_since[self.point_of[seen]] < self.shot_of[seen]][::-1]
        points, last = np.unique(self.point_of[seen], return_index=True)
        starts, ends = self.solid_since[points] + 1, self.shot_of[seen[last]] + 1
        count = len(self.shots) + 1
        return np.cumsum(np.bincount(starts, None, count) - np.bincount(ends, None, count))[:-1]

    def pose(self, shot: int) -> Transform:
        return Transform(self.rotations[shot].copy(), self.centres[shot].copy())

    def set_pose(self, shot: int, pose: Transform) -> None:
        self.rotations[shot], self.centres[shot] = pose.rotation, pose.translation

    def observations(self, shots: Array | Sequence[int]) -> Array:
        """The features of these shots that show a point."""
        each = [
            np.flatnonzero(self.point_of[self.starts[s] : self.starts[s + 1]] >= 0) for s in shots
        ]
        return np.hstack([own + self.starts[s] for own, s in zip(each, shots, strict=True)])

    def move(self, shots: Array, similarity: Similarity) -> None:
        """Move whole pieces, with their points."""
        points = np.unique(self.point_of[self.observations(shots)])
        self.points[points] = similarity.apply(self.points[points])
        self.centres[shots] = similarity.apply(self.centres[shots])
        self.rotations[shots] = similarity.rigid.rotation @ self.rotations[shots]

    def cut(self, shots: Array) -> None:
        """Make a piece of these shots, which then shares no point with the rest of theirs."""
        rest = np.setdiff1d(np.flatnonzero(self.piece == self.piece[shots[0]]), shots)
        for side in (shots, rest):
            self.piece[side] = side[0]
            self.parent[side[~np.isin(self.parent[side], side)]] = NONE
        seen = [self.observations(side) for side in (shots, rest)]
        since = [self.solid_since[self.point_of[each]] for each in seen]
        for features, solid_since in zip(seen, since, strict=True):
            _, first, point, counts = np.unique(
                self.point_of[features], return_index=True, return_inverse=True, return_counts=True
            )
            self.point_of[features] = np.where(counts > 1, features[first], NONE)[point]
            self.solid_since[features[first]] = solid_since[first]
        self.triangulate(self.observations(np.r_[shots, rest]))

    def follow_lenses(self) -> None:
        """Bring the rays up to date with the lenses' terms."""
        for shot, lens in enumerate(self.lenses):
            own = slice(self.starts[shot], self.starts[shot + 1])
            distorted = xy = (self.seen[own] - lens.terms[1:3]) / lens.terms[0]
            for _ in range(10):
                xy = distorted / np.maximum(1 + lens.terms[3] * np.sum(xy**2, 1)[:, None], 0.3)
            self.rays[own, :2] = xy

    def in_cameras(self, features: Array) -> Array:
        """Each feature's point in the optical frame of its shot."""
        shots = self.shot_of[features]
        offsets = self.points[self.point_of[features]] - self.centres[shots]
        return np.einsum("nji,nj->ni", self.rotations[shots], offsets)

    def errors(self, features: Array) -> Array:
        """Reprojection errors in units of the features' noise."""
        local = self.in_cameras(features)
        xy = local[:, :2] / np.maximum(local[:, 2:], 1e-9)
        return np.hypot(*(xy - self.rays[features, :2]).T) / self.noise[features]

    def triangulate(self, features: Array) -> None:
        """Place the points that two or more of these features show, from those alone."""
        batches = -(-len(features) // BATCH)
        for batch in range(batches):
            self._triangulate(features[self.point_of[features] % batches == batch])

    def _triangulate(self, features: Array) -> None:
        ids, first, point, counts = np.unique(
            self.point_of[features], return_index=True, return_inverse=True, return_counts=True
        )
        shots = self.shot_of[features]
        centres = self.centres[shots]
        rays = np.einsum("nij,nj->ni", self.rotations[shots], self.rays[features])
        rays /= np.linalg.norm(rays, axis=1)[:, None]

        def total(values: Array) -> Array:
            columns = values.reshape(len(values), -1).T
            return np.stack([np.bincount(point, column) for column in columns], 1)

        # The inverse depth along each point's first ray, which is safe with no parallax.
        baselines = centres - centres[first][point]
        turn, shift = np.cross(rays, rays[first][point]), np.cross(rays, baselines)
        sums = total(np.stack([turn * shift, shift * shift, baselines**2]).sum(2).T)
        least = 1 / (MAX_DEPTH_BASELINES * np.sqrt(sums[:, 2]) + 1e3 * (sums[:, 2] < 1e-12))
        inverse_depth = np.maximum(sums[:, 0] / (sums[:, 1] + 1e-18), least)
        points = centres[first] + rays[first] / inverse_depth[:, None]
        parallax = inverse_depth * np.sqrt(sums[:, 1])
        solid = parallax > SOLID_PARALLAX_RAD

        # Then the point nearest to all rays, each weighed by its noise at that range.
        offsets = centres - points[point]
        weights = 1 / (np.sum(offsets**2, 1) * self.noise[features] ** 2 + 1e-18)
        across = (np.eye(3) - rays[:, :, None] * rays[:, None]) * weights[:, None, None]
        normal, pull = total(across).reshape(-1, 3, 3), total(across @ offsets[:, :, None])
        normal += 1e-9 * normal.trace(axis1=1, axis2=2)[:, None, None] * np.eye(3)
        points[solid] += np.linalg.solve(normal[solid], pull[solid, :, None])[:, :, 0]
        self.points[ids[counts > 1]] = points[counts > 1]
        self.solid[ids[counts > 1]] = solid[counts > 1]
        self.parallax[ids[counts > 1]] = parallax[counts > 1]

    def clean(self, features: Array) -> None:
        """Triangulate, and let go of the worst feature of each point while that does not fit."""
        for _ in range(3):
            if not len(features):
                return
            self.triangulate(features)
            errors, points = self.errors(features), self.point_of[features]
            bad = np.flatnonzero(errors > MAX_ERROR_NOISES)
            bad = bad[np.argsort(-errors[bad])]
            spoiled, worst = np.unique(points[bad], return_index=True)
            self.point_of[features[bad[worst]]] = NONE
            features = features[np.isin(self.point_of[features], spoiled)]
        self.point_of[features[self.errors(features) > MAX_ERROR_NOISES]] = NONE
