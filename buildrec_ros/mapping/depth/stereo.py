"""Measuring the depth of one view's features against other posed views."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.features.vectors import packed, unit
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import (
    epipolar_inliers,
    patch_corners,
    project_patches,
    smooth_part,
    through,
    triangulate_rays,
)
from buildrec_ros.geometry.keypoints import SAME_BLOB_PX, rank_in_cell
from buildrec_ros.geometry.patches import track
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.depth.planes import lies_near, vote_planes
from buildrec_ros.mapping.depth.seeds import MIN_SEEDS, TRACK_TOLERANCE_PX, Seeds

MIN_FEATURES = 350
FEATURES_PER_RAD = 8000  # of parallax to the nearest partner
TRIED_PER_KEPT = 2
CELLS = 40  # over which the first features are spread
MAIN_SHARE = 0.4
MIN_POINTS = 20
MAX_DEPTH_ERROR = 0.05  # relative standard deviation


@dataclass(frozen=True)
class _Measurement:
    """The inverse depths that one partner gave some features."""

    features: Array
    inverse_depth: Array
    baseline: float
    drift_rad: float


class DepthMap:
    """What is known so far of the depth of a view's features."""

    def __init__(self, view: CalibratedImage) -> None:
        self._image, self._view, self._count = view, view.fine, len(view.fine.xy)
        self._planes = np.full((len(self._view.xy), 3), np.nan)
        self._variance = np.full(len(self._view.xy), np.inf)
        self._measurements: list[_Measurement] = []

    @property
    def is_dense(self) -> bool:
        return self._count == MIN_FEATURES

    def add(self, partner: CalibratedImage, partner_from_view: Transform, seeds: Seeds) -> bool:
        """Measure against another view. False if the two have too little in common."""
        image, focal, pose = self._image, partner.camera.focal_px, seeds.pose
        if len(seeds.points) < MIN_SEEDS:
            return False
        if not self._measurements:
            self._limit_features(seeds.points, pose.inverse())
        is_mapped = self._is_mapped()
        wanted = slice(np.searchsorted(is_mapped.cumsum(), self._count) + 1)  # no more will be kept
        view, known = self._view.only(wanted), is_mapped[wanted] & (not seeds.is_corrected)
        planes = self._guess(view.rays, seeds.points, np.flatnonzero(known))

        guess, warps = project_patches(
            patch_corners(image.camera, view.xy, planes), partner.camera, pose
        )
        tracks = track(image.pyramid, partner.pyramid, view.xy, guess, warps)
        features, seen = tracks.index, partner.camera.rays(tracks.xy)
        good = epipolar_inliers(view.rays[features], seen, pose, TRACK_TOLERANCE_PX / focal)
        if good.sum() < MIN_SEEDS:
            return False
        features, seen, covariance = features[good], seen[good], tracks.covariance_px[good]
        rays = view.rays[features]
        found = triangulate_rays(rays, seen, pose, covariance / focal**2)
        drift = smooth_part(rays, triangulate_rays(rays, seen, partner_from_view).epipolar_error)
        self._fuse(features, through(planes[features], rays, found.inverse_depth), found.variance)
        baseline = float(np.linalg.norm(pose.translation))
        self._measurements.append(_Measurement(features, found.inverse_depth, baseline, drift))
        return True

    def row(self) -> Arrays:
        """The features worth keeping. Those with depth come first, and any first few lie apart.

        `slopes` are those of their planes. They and `depth_error` are relative to `inverse_depth`.
        `drift_rad` is how far the given poses of the view and its partners miss their images.
        An error along a `baseline` shows only as partners that disagree on depth: `position_error`.
        """
        is_mapped, xy = self._is_mapped(), self._view.xy
        mapped = np.flatnonzero(is_mapped)[: self._count]
        if np.sum(rank_in_cell(xy[mapped], SAME_BLOB_PX) == 0) < MIN_POINTS:
            return {}
        cell_px = np.sqrt(np.prod(self._image.camera.size) / CELLS)
        for side_px in (cell_px, SAME_BLOB_PX):
            mapped = mapped[np.argsort(rank_in_cell(xy[mapped], side_px), kind="stable")]
        kept = np.append(mapped, np.flatnonzero(~is_mapped))[: self._count]
        inverse_depth = self._inverse_depth()[mapped]
        slopes = self._planes[mapped, :2] / inverse_depth[:, None]
        return {
            "xy": xy[kept].astype(np.uint16),
            "descriptors": packed(self._view.descriptors[kept]),
            "inverse_depth": inverse_depth.astype(np.float32),
            "slopes": slopes.clip(-1e3, 1e3).astype(np.float16),
            "depth_error": (np.sqrt(self._variance[mapped]) / inverse_depth).astype(np.float16),
            **{name: np.array([value]) for name, value in self._errors().items()},
        }

    def _errors(self) -> dict[str, float]:
        """By the partners that share much with the view. The others may show a look-alike."""
        is_mapped, fused = self._is_mapped(), self._inverse_depth()
        used = [is_mapped[m.features] & np.isfinite(m.inverse_depth) for m in self._measurements]
        counts = [each.sum() for each in used]
        main = [
            (np.median((m.inverse_depth / fused[m.features])[each]), m.baseline)
            for m, each in zip(self._measurements, used, strict=True)
            if each.sum() > MAIN_SHARE * max(counts)
        ]
        scales, baselines = np.transpose(main)
        drifts = np.repeat([m.drift_rad for m in self._measurements], counts)
        return {
            "drift_rad": np.quantile(drifts, 0.75),
            "baseline": baselines.mean(),
            "position_error": np.ptp(scales) * baselines.min() / 2,
        }

    def _limit_features(self, points: Array, partner: Transform) -> None:
        """The closer views stand, the fewer features each needs, as frames differ less from it."""
        turns = np.cross(unit(points), unit(points - partner.translation))
        parallax_rad = np.median(np.linalg.norm(turns, axis=1))
        change_rad = max(parallax_rad, np.linalg.norm(partner.rotation_vector) / 3)
        self._count = max(int(FEATURES_PER_RAD * change_rad), MIN_FEATURES)
        tried = slice(TRIED_PER_KEPT * self._count)
        self._view = self._image.fine.only(tried)
        self._planes = np.full((len(self._view.xy), 3), np.nan)
        self._variance = np.full(len(self._view.xy), np.inf)

    def _guess(self, rays: Array, seeds: Array, known: Array) -> Array:
        """A plane for each feature. The `known` ones keep their depth, unless it is outvoted."""
        depths, few = self._inverse_depth(), known[:: 1 + len(known) // (2 * len(seeds))]
        planes = vote_planes(rays, np.vstack([seeds, rays[few] / depths[few, None]]))
        known = known[lies_near(planes[known], rays[known], depths[known])]
        planes[known] = through(planes[known], rays[known], depths[known])
        return planes

    def _inverse_depth(self) -> Array:
        return np.sum(self._planes * self._view.rays, 1)

    def _is_mapped(self) -> Array:
        return self._variance < (MAX_DEPTH_ERROR * self._inverse_depth()) ** 2

    def _fuse(self, features: Array, planes: Array, variance: Array) -> None:
        """Average measurements that agree. Of two that do not, keep the more precise."""
        rays, old_variance = self._view.rays[features], self._variance[features]
        old, new = self._inverse_depth()[features], np.sum(planes * rays, 1)
        agree = (new - old) ** 2 < 16 * (variance + old_variance)
        better = (variance < old_variance) & np.isfinite(new)
        self._planes[features[better]] = planes[better]
        self._variance[features[better]] = variance[better]

        both = features[agree]
        share = old_variance[agree] / (old_variance[agree] + variance[agree])
        mean = old[agree] + share * (new - old)[agree]
        self._planes[both] = through(self._planes[both], rays[agree], mean)
        self._variance[both] = share * variance[agree]
