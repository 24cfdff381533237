"""A posed view whose features have depth, and what it lets a frame measure."""

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.geometry.absolute import Correspondences
from buildrec_ros.geometry.depth import epipolar_inliers, track_planar, triangulate_rays
from buildrec_ros.geometry.feature_image import FeatureImage
from buildrec_ros.geometry.patches import Tracks
from buildrec_ros.geometry.transform import Transform

MAX_TRACKS = 160
MIN_TRACKS = 25
MIN_TRACKED_SHARE = 0.2
MIN_UNMAPPED = 12
UNMAPPED_TOLERANCE_PX = 4.0


class MappedView:
    """`points` holds each feature's place in the map, or NaN. `row` is from `DepthMap.row`."""

    def __init__(self, image: FeatureImage, map_from_view: Transform, row: Arrays) -> None:
        self.image, self.map_from_view = image, map_from_view
        self.drift_rad = float(row["drift_rad"][0])
        self._features, self._planes = row["features"], row["planes"].astype(float)
        rays = image.rays[self._features]
        self._inverse_depth = np.sum(self._planes * rays, 1)
        self._error = np.sqrt(row["variance"])
        self.points = np.full((len(image.xy), 3), np.nan)
        self.points[self._features] = map_from_view.apply(rays / self._inverse_depth[:, None])

    def observe(
        self, frame: FeatureImage, map_from_frame: Transform
    ) -> tuple[Correspondences, int]:
        """Look for the mapped points where a pose puts them. Also, how many were looked for."""
        local = map_from_frame.inverse().apply(self.points[self._features])
        pixels = frame.camera.project(local)
        in_sight = np.flatnonzero(((pixels >= 0) & (pixels < frame.camera.size)).all(1))
        chosen = np.random.default_rng(0).permutation(in_sight)[:MAX_TRACKS]
        frame_from_view = map_from_frame.inverse() @ self.map_from_view
        features = self._features[chosen]
        tracks = track_planar(self.image, features, self._planes[chosen], frame, frame_from_view)
        found = chosen[tracks.index]
        rays, covariance = _as_rays(tracks, frame)
        points, depth_error = self._place(
            self._features[found], self._inverse_depth[found], self._error[found]
        )
        seen = Correspondences(rays, covariance, points, depth_error, tracks.zoom)
        return seen.only(np.isfinite(rays.sum(1))), len(tracks.tried)

    def confirms(self, frame: FeatureImage, map_from_frame: Transform) -> bool:
        """Whether the frame shows this view's points where the pose puts them."""
        seen, tried = self.observe(frame, map_from_frame)
        return len(seen.rays) >= max(MIN_TRACKS, MIN_TRACKED_SHARE * tried)

    def observe_unmapped(
        self, frame: FeatureImage, map_from_frame: Transform, ours: Array, theirs: Array
    ) -> list[Correspondences]:
        """Matches with features of unknown depth. Each still holds the frame to an epipolar line.

        They steady a pose whose mapped points fill only a part of the image.
        """
        frame_from_view = map_from_frame.inverse() @ self.map_from_view
        tolerance = UNMAPPED_TOLERANCE_PX / frame.camera.focal_px
        fits = epipolar_inliers(
            self.image.rays[theirs], frame.rays[ours], frame_from_view, tolerance
        )
        ours, theirs = ours[fits], theirs[fits]
        unmapped = np.flatnonzero(np.isnan(self.points[theirs, 0]))[:MAX_TRACKS]
        if len(unmapped) < MIN_UNMAPPED:
            return []
        tracks = self.image.refine_matches(theirs, frame, frame.xy[ours], unmapped)
        features = theirs[unmapped][tracks.index]
        rays, covariance = _as_rays(tracks, frame)
        found = triangulate_rays(self.image.rays[features], rays, frame_from_view)
        points, depth_error = self._place(features, found.inverse_depth, found.inverse_depth)
        has_parallax = found.variance * tolerance**2 < (0.3 * found.inverse_depth) ** 2
        return [
            Correspondences(rays, covariance, points, depth_error, tracks.zoom).only(has_parallax)
        ]

    def _place(self, features: Array, inverse_depth: Array, error: Array) -> tuple[Array, Array]:
        offsets = self.image.rays[features] @ self.map_from_view.rotation.T / inverse_depth[:, None]
        return self.map_from_view.translation + offsets, offsets * (error / inverse_depth)[:, None]


def _as_rays(tracks: Tracks, frame: FeatureImage) -> tuple[Array, Array]:
    return frame.camera.rays(tracks.xy), tracks.covariance_px / frame.camera.focal_px**2
