"""A posed view whose features have depth, and what it lets a frame measure."""

import math
from functools import cached_property

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database.database import Database
from buildrec_ros.features.vectors import unpacked
from buildrec_ros.geometry.absolute import Correspondences
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import (
    epipolar_inliers,
    patch_corners,
    project_patches,
    through,
    triangulate_rays,
)
from buildrec_ros.geometry.keypoints import Keypoints
from buildrec_ros.geometry.patches import BOTH_STRIDES, RADIUS, Tracks, local_warps, median, track
from buildrec_ros.geometry.transform import Transform

MIN_UNMAPPED = 12
MAX_UNMAPPED = 160
UNMAPPED_TOLERANCE_PX = 4.0


class MappedView:
    """A view with its `points` row, which `DepthMap.row` describes.

    `points` holds each feature's place in the map, or NaN. Pixels are decoded when first needed.
    """

    def __init__(self, database: Database, index: int, row: Arrays) -> None:
        self.view = view = database.views[index]
        pose = view.map_from_lens
        assert view.camera and pose
        self._images, self._index, self._row = database.images, index, row
        self.camera, self.map_from_view = view.camera, pose
        self.partners, self.xy = row["partners"].tolist(), row["xy"].astype(float)
        self.drift_rad, self._baseline = float(row["drift_rad"][0]), float(row["baseline"][0])
        self.position_error = float(row["position_error"][0])
        self._rays, inverse_depth = self.camera.rays(self.xy), row["inverse_depth"].astype(float)
        rays = self._rays[: len(inverse_depth)]
        self._planes = through(row["slopes"] * inverse_depth[:, None], rays, inverse_depth)
        self.points = np.full((len(self.xy), 3), np.nan)
        self.points[: len(rays)] = pose.apply(rays / inverse_depth[:, None])
        self.range = 1 / median(inverse_depth)

    @cached_property
    def image(self) -> CalibratedImage:
        return CalibratedImage(self._images[self._index], self.camera)

    @cached_property
    def keypoints(self) -> Keypoints:
        return Keypoints(self.xy, self._rays, unpacked(self._row["descriptors"]))

    def predict(
        self, frame: CalibratedImage, map_from_frame: Transform, count: int
    ) -> tuple[Array, Array, Array]:
        """At most `count` points that should be in the frame, their pixels, and their warps."""
        frame_from_map = map_from_frame.inverse()
        pixels = frame.camera.project(frame_from_map.apply(self.points[: len(self._planes)]))
        inside = (pixels >= RADIUS) & (pixels < np.subtract(frame.camera.size, RADIUS + 1))
        chosen = np.flatnonzero(inside[:, 0] & inside[:, 1])[:count]
        corners = patch_corners(self.camera, self.xy[chosen], self._planes[chosen])
        return chosen, *project_patches(corners, frame.camera, frame_from_map @ self.map_from_view)

    def reach(self, position: Array) -> float:
        """How many of its baselines a position lies from this view."""
        return math.dist(position, self.map_from_view.translation) / self._baseline

    def observe(
        self,
        frame: CalibratedImage,
        map_from_frame: Transform,
        count: int,
        strides: tuple[int, ...] = BOTH_STRIDES,
    ) -> tuple[Correspondences, int]:
        """Align the points' patches from where a pose puts them. Also, how many were tried."""
        chosen, guess, warps = self.predict(frame, map_from_frame, count)
        tracks = track(self.image.pyramid, frame.pyramid, self.xy[chosen], guess, warps, strides)
        found = chosen[tracks.index]
        seen = self._seen(frame, tracks, self.points[found], self._row["depth_error"][found])
        return seen.only(np.isfinite(seen.rays[:, 0])), len(tracks.tried)

    def observe_unmapped(
        self, frame: CalibratedImage, map_from_frame: Transform, matched: Keypoints, ours: Array
    ) -> list[Correspondences]:
        """Matches of `ours` that have no depth. Each still holds the frame to an epipolar line.

        They steady a pose whose mapped points fill only a part of the image.
        """
        motion = map_from_frame.inverse() @ self.map_from_view
        tolerance = UNMAPPED_TOLERANCE_PX / frame.camera.focal_px
        fits = epipolar_inliers(self._rays[ours], matched.rays, motion, tolerance)
        ours, guess = ours[fits], matched.xy[fits]
        unmapped = np.flatnonzero(np.isnan(self.points[ours, 0]))[:MAX_UNMAPPED]
        if len(unmapped) < max(MIN_UNMAPPED, 0.4 * len(ours)):
            return []
        ours, warps = ours[unmapped], local_warps(self.xy[ours], guess)[unmapped]
        tracks = track(self.image.pyramid, frame.pyramid, self.xy[ours], guess[unmapped], warps)
        rays = self._rays[ours[tracks.index]]
        found = triangulate_rays(rays, frame.camera.rays(tracks.xy), motion)
        points = self.map_from_view.apply(rays / found.inverse_depth[:, None])
        has_parallax = found.variance * tolerance**2 < (0.3 * found.inverse_depth) ** 2
        return [self._seen(frame, tracks, points, np.ones(len(rays))).only(has_parallax)]

    def _seen(
        self, frame: CalibratedImage, tracks: Tracks, points: Array, relative_error: Array
    ) -> Correspondences:
        return Correspondences(
            frame.camera.rays(tracks.xy),
            tracks.covariance_px / frame.camera.focal_px**2,
            points,
            (points - self.map_from_view.translation) * relative_error[:, None],
            tracks.zoom,
        )
