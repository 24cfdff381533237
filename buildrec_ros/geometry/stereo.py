"""Measuring the depth of one view's features against other posed views."""

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.geometry.depth import (
    fitting,
    follow,
    smooth_part,
    spread_planes,
    through,
    triangulate_rays,
)
from buildrec_ros.geometry.relative import polish
from buildrec_ros.geometry.sight import Sight, first_at_each
from buildrec_ros.geometry.transform import Transform

MIN_SEEDS = 12
SEED_TOLERANCE_PX = 2.0
TRACK_TOLERANCE_PX = 1.0
MAX_CORRECTION_DEG = 5.0
MAX_DEPTH_ERROR = 0.05  # relative standard deviation


class DepthMap:
    """What is known so far of the depth of a view's features."""

    def __init__(self, view: Sight) -> None:
        self._view = view
        self._features = first_at_each(view.xy)
        self._planes = np.full((len(view.xy), 3), np.nan)
        self._variance = np.full(len(view.xy), np.inf)
        self._drift = np.zeros(len(view.xy))

    def add(self, partner: Sight, partner_from_view: Transform) -> bool:
        """Measure against another view. False if the two have too little in common."""
        view, focal = self._view, partner.camera.focal_px
        ours, theirs, _ = view.match(partner)
        rays, partner_rays = view.rays[ours], partner.rays[theirs]
        pose = _corrected(rays, partner_rays, partner_from_view, focal)
        found = triangulate_rays(rays, partner_rays, pose)
        good = fitting(rays, partner_rays, pose, SEED_TOLERANCE_PX / focal)
        if good.sum() < MIN_SEEDS:
            return False
        seeds = np.full(len(view.xy), np.nan)
        seeds[ours[good]] = found.inverse_depth[good]
        if pose is partner_from_view:
            seeds = np.where(self._is_mapped(), self._inverse_depth(), seeds)
        planes = spread_planes(view.rays, seeds)

        tracks = follow(view, self._features, planes[self._features], partner, pose)
        features, seen = self._features[tracks.index], partner.camera.rays(tracks.xy)
        good = fitting(view.rays[features], seen, pose, TRACK_TOLERANCE_PX / focal)
        if good.sum() < MIN_SEEDS:
            return False
        features, seen, covariance = features[good], seen[good], tracks.covariance_px[good]
        rays = view.rays[features]
        found = triangulate_rays(rays, seen, pose, covariance / focal**2)
        drift = smooth_part(rays, triangulate_rays(rays, seen, partner_from_view).epipolar_error)
        measured = through(planes[features], rays, found.inverse_depth)
        self._fuse(features, measured, found.variance, drift)
        return True

    def row(self) -> Arrays:
        """The mapped features, their planes, and the variance of their inverse depths.

        `drift_rad` is how far the given poses of the view and its partners miss their images.
        """
        mapped = self._is_mapped()
        if mapped.sum() < MIN_SEEDS:
            return {}
        return {
            "features": np.flatnonzero(mapped).astype(np.uint16),
            "planes": self._planes[mapped].astype(np.float32),
            "variance": self._variance[mapped].astype(np.float32),
            "drift_rad": np.array([np.sqrt(np.mean(self._drift[mapped] ** 2))]),
        }

    def _inverse_depth(self) -> Array:
        return np.sum(self._planes * self._view.rays, 1)

    def _is_mapped(self) -> Array:
        return self._variance < (MAX_DEPTH_ERROR * self._inverse_depth()) ** 2

    def _fuse(self, features: Array, planes: Array, variance: Array, drift: float) -> None:
        """Average measurements that agree. Of two that do not, keep the more precise."""
        rays, old_variance = self._view.rays[features], self._variance[features]
        old, new = self._inverse_depth()[features], np.sum(planes * rays, 1)
        agree = (new - old) ** 2 < 16 * (variance + old_variance)
        better = (variance < old_variance) & np.isfinite(new)
        self._planes[features[better]] = planes[better]
        self._variance[features[better]] = variance[better]
        self._drift[features[better]] = drift

        both = features[agree]
        share = old_variance[agree] / (old_variance[agree] + variance[agree])
        mean = old[agree] + share * (new - old)[agree]
        self._planes[both] = through(self._planes[both], rays[agree], mean)
        self._variance[both] = share * variance[agree]


def _corrected(rays: Array, partner_rays: Array, given: Transform, focal_px: float) -> Transform:
    """The given relative pose or, if it misses the matches, one close by with the same baseline.

    A robot's own localisation is off by a degree or so, which is ten pixels or more.
    """
    near = fitting(rays, partner_rays, given, np.radians(MAX_CORRECTION_DEG))
    if near.sum() < 3 * MIN_SEEDS:
        return given
    rays, partner_rays, tolerance = rays[near], partner_rays[near], TRACK_TOLERANCE_PX / focal_px
    explained = fitting(rays, partner_rays, given, tolerance).sum()
    if explained > 0.6 * len(rays):
        return given
    refined = polish(
        rays, partner_rays, polish(rays, partner_rays, given, 8 * tolerance), tolerance
    )
    shift, turn_deg = given.distance_to(refined)
    close = turn_deg < MAX_CORRECTION_DEG and shift < 0.3 * np.linalg.norm(given.translation)
    gain = fitting(rays, partner_rays, refined, tolerance).sum() - 1.3 * explained
    return refined if close and gain > MIN_SEEDS else given
