"""The matches of two posed views from which the depth of all other features is guessed."""

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.depth import (
    epipolar_inliers,
    triangulate_rays,
)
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


def find_seeds(
    image: CalibratedImage, partner: CalibratedImage, partner_from_view: Transform, persist: bool
) -> tuple[Transform, Array, Array]:
    """The relative pose, corrected if need be, and the seeds' rays and inverse depths."""
    focal = partner.camera.focal_px
    matches = _matched_rays(image.fine, partner.fine, FIRST_FEATURES)
    pose = _corrected(matches[0], matches[1], partner_from_view, focal)
    seed_rays, seed_depths = _seeds(matches[0], matches[1], pose, focal)
    if persist and len(seed_rays) < AMPLE_SEEDS:
        pairs = (image.fine, partner.fine), (image.oblique, partner.fine)
        more = [_matched_rays(*pair) for pair in (*pairs, (image.fine, partner.oblique))]
        matches = np.concatenate(more, axis=1)
        pose = _corrected(matches[0], matches[1], partner_from_view, focal)
        seed_rays, seed_depths = _seeds(matches[0], matches[1], pose, focal)
    return pose, seed_rays, seed_depths


def _matched_rays(view: Keypoints, partner: Keypoints, count: int | None = None) -> Array:
    ours, theirs, _ = view.only(slice(count)).match(partner.only(slice(count)))
    return np.stack([view.rays[ours], partner.rays[theirs]])


def _seeds(
    rays: Array, partner_rays: Array, pose: Transform, focal_px: float
) -> tuple[Array, Array]:
    """The rays and inverse depths of the matches that can be trusted.

    A window matched to its neighbour meets the epipolar line too, at a depth far from the wall.
    So a match must also lie near the plane that those around it vote for, in both images.
    """
    kept = epipolar_inliers(rays, partner_rays, pose, SEED_TOLERANCE_PX / focal_px)
    rays, partner_rays = rays[kept], partner_rays[kept]
    depths = triangulate_rays(rays, partner_rays, pose).inverse_depth
    if len(rays) < MIN_SEEDS:
        return rays, depths
    partner_depths = 1 / pose.apply(rays / depths[:, None])[:, 2]
    kept = np.ones(len(rays), bool)
    for each, inverse_depth in ((rays, depths), (partner_rays, partner_depths)):
        kept &= lies_near(vote_planes(each, each, inverse_depth), each, inverse_depth)
    return rays[kept], depths[kept]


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
