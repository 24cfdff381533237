"""The matches of two posed views from which the depth of all other features is guessed."""

from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import epipolar_inliers, triangulate_rays
from buildrec_ros.geometry.keypoints import Keypoints
from buildrec_ros.geometry.relative import refine_motion
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.depth.planes import lies_near, vote_planes

FIRST_FEATURES = 1000
MIN_SEEDS = 12
AMPLE_SEEDS = 100
SEED_TOLERANCE_PX = 2.0
TRACK_TOLERANCE_PX = 1.0
MAX_CORRECTION_DEG = 5.0


@dataclass(frozen=True)
class Seeds:
    """`points` are in the view's frame. `pose` is `partner_from_view`, as given or corrected."""

    pose: Transform
    is_corrected: bool
    points: Array

    @property
    def are_ample(self) -> bool:
        return len(self.points) >= AMPLE_SEEDS

    def reversed(self) -> "Seeds":
        """The same for the partner."""
        return Seeds(self.pose.inverse(), self.is_corrected, self.pose.apply(self.points))


def find_seeds(
    image: CalibratedImage, partner: CalibratedImage, partner_from_view: Transform, thorough: bool
) -> Seeds:
    """A `thorough` search takes several times as long, and copes with oblique views."""
    if thorough:
        pairs = (image.fine, partner.fine), (image.oblique, partner.fine)
        each = [_matched_rays(*pair) for pair in (*pairs, (image.fine, partner.oblique))]
        rays, partner_rays = np.concatenate(each, axis=1)
    else:
        rays, partner_rays = _matched_rays(image.fine, partner.fine, FIRST_FEATURES)
    pose = _corrected(rays, partner_rays, partner_from_view, partner.camera.focal_px)
    points = _trusted_points(rays, partner_rays, pose, partner.camera.focal_px)
    return Seeds(pose, pose is not partner_from_view, points)


def _matched_rays(view: Keypoints, partner: Keypoints, count: int | None = None) -> Array:
    ours, theirs, *_ = view.only(slice(count)).nearest(partner.only(slice(count)))
    return np.stack([view.rays[ours], partner.rays[theirs]])


def _trusted_points(rays: Array, partner_rays: Array, pose: Transform, focal_px: float) -> Array:
    """The points of the matches that can be trusted.

    A window matched to its neighbour meets the epipolar line too, at a depth far from the wall.
    So a match must also lie near the plane that those around it vote for, in both images.
    """
    kept = epipolar_inliers(rays, partner_rays, pose, SEED_TOLERANCE_PX / focal_px)
    rays, partner_rays = rays[kept], partner_rays[kept]
    depths = triangulate_rays(rays, partner_rays, pose).inverse_depth
    points = rays / depths[:, None]
    if len(rays) < MIN_SEEDS:
        return points
    kept = np.ones(len(rays), bool)
    for each, own in ((rays, points), (partner_rays, pose.apply(points))):
        kept &= lies_near(vote_planes(each, own), each, 1 / own[:, 2])
    return points[kept]


def _corrected(rays: Array, partner_rays: Array, given: Transform, focal_px: float) -> Transform:
    """The given relative pose or, if it misses the matches, one close by with the same baseline.

    A robot's own localisation is off by a degree or so, which is ten pixels or more.
    """
    near = epipolar_inliers(rays, partner_rays, given, np.radians(MAX_CORRECTION_DEG))
    if near.sum() < 3 * MIN_SEEDS:
        return given
    rays, partner_rays, tolerance = rays[near], partner_rays[near], TRACK_TOLERANCE_PX / focal_px
    explained = epipolar_inliers(rays, partner_rays, given, tolerance).sum()
    if explained > 0.6 * len(rays):
        return given
    refined = refine_motion(
        rays, partner_rays, refine_motion(rays, partner_rays, given, 8 * tolerance), tolerance
    )
    shift, turn_deg = given.distance_to(refined)
    close = turn_deg < MAX_CORRECTION_DEG and shift < 0.3 * np.linalg.norm(given.translation)
    gain = epipolar_inliers(rays, partner_rays, refined, tolerance).sum() - 1.3 * explained
    return refined if close and gain > MIN_SEEDS else given
