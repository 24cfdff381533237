"""What two views' photographs say of their poses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import p3p_ransac, reprojection_errors
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import compatible, triangulate_rays
from buildrec_ros.geometry.patches import local_warps, track
from buildrec_ros.geometry.relative import estimate_motion, refine_motion
from buildrec_ros.geometry.transform import Transform

FEATURES = 1200
MIN_MATCHES = 25
MAX_RATIO = 0.8  # a match with a higher one may be a bay off
TOLERANCE_PX = 2.0
MAX_TURN_ERROR_DEG = 5.0
MIN_PARALLAX_PX = 4.0


@dataclass(frozen=True)
class ViewPair:
    """The features `ours` of the first image, and the `theirs` that match them in the second."""

    first: CalibratedImage
    second: CalibratedImage
    ours: Array
    theirs: Array

    @classmethod
    def of(cls, first: CalibratedImage, second: CalibratedImage) -> "ViewPair":
        ours, theirs, ratios = first.fine.match(second.fine, FEATURES)
        return cls(first, second, ours[ratios < MAX_RATIO], theirs[ratios < MAX_RATIO])

    @property
    def rays(self) -> tuple[Array, Array]:
        return self.first.fine.rays[self.ours], self.second.fine.rays[self.theirs]

    @cached_property
    def overlaps(self) -> bool:
        """Whether the images show one rigid scene, whatever their poses."""
        if len(self.ours) < MIN_MATCHES:
            return False
        inliers = estimate_motion(*self.rays, self._tolerance)[1]
        return bool(inliers.sum() >= max(MIN_MATCHES, 0.6 * len(inliers)))

    def share_fitting(self, second_from_first: Transform) -> float:
        return float(compatible(*self.rays, second_from_first, self._tolerance).mean())

    def fitted(
        self, second_from_first: Transform, error_m: float, error_rad: float
    ) -> Transform | None:
        """The motion that fits the matches, if the given one is near it, and its direction too."""
        if len(self.ours) < MIN_MATCHES:
            return None
        motion = second_from_first
        for scale in (8, 1):
            motion = refine_motion(*self.rays, motion, scale * self._tolerance / 2)
        shift, turn_deg = second_from_first.distance_to(motion)
        allowed = error_rad * np.linalg.norm(motion.translation) + error_m
        if turn_deg < MAX_TURN_ERROR_DEG and shift < allowed and self.share_fitting(motion) > 0.5:
            return motion
        return second_from_first if self.share_fitting(second_from_first) > 0.5 else None

    def resect(self, motion: Transform, other: "ViewPair") -> tuple[Transform, float] | None:
        """The pose in our first camera of the other pair's second, and the distance to the points.

        Both pairs have the same first image. `motion` is ours.
        """
        _, here, there = np.intersect1d(self.ours, other.ours, return_indices=True)
        rays, seen = (each[here] for each in self.rays)
        found = triangulate_rays(rays, seen, motion)
        parallax_px = found.inverse_depth / np.sqrt(found.variance) * self.first.camera.focal_px
        good = (parallax_px > MIN_PARALLAX_PX) & (np.abs(found.epipolar_error) < self._tolerance)
        points, rays = rays[good] / found.inverse_depth[good, None], other.rays[1][there[good]]
        if not (pose := p3p_ransac(rays, points, 2 * self._tolerance, MIN_MATCHES)):
            return None
        agree = reprojection_errors(rays, points, pose) < 2 * self._tolerance
        if agree.sum() < max(MIN_MATCHES, 0.6 * len(agree)):
            return None
        return pose, float(np.median(np.linalg.norm(points, axis=1)))

    def tracked_rays(self) -> tuple[Array, Array]:
        """The rays of the matches whose patches align, which are ten times as exact."""
        xy, guess = self.first.fine.xy[self.ours], self.second.fine.xy[self.theirs]
        tracks = track(self.first.pyramid, self.second.pyramid, xy, guess, local_warps(xy, guess))
        seen = self.second.camera.rays(tracks.xy)
        known = np.isfinite(seen[:, 0])
        return self.rays[0][tracks.index[known]], seen[known]

    @property
    def _tolerance(self) -> float:
        return TOLERANCE_PX / self.second.camera.focal_px
