"""Verifying and refining a rough pose by the map's patches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import (
    Correspondences,
    refine,
    reprojection_errors,
    resolve_flip,
)
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.patches import BOTH_STRIDES
from buildrec_ros.geometry.solution import Solution
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.mapped_view import MappedView

PATCHES = 270  # of all views together
MIN_PATCHES = 90  # of each
MIN_TRACKS = 25
MIN_TRACKED_SHARE = 0.2
AMPLE_SHARE = 0.45
SURE_SHARE = 0.7  # a bay off, at most 0.66 of the patches of real facades were found
MATCH_TOLERANCE_PX = 4.0
FAR_BASELINES = 3.0
MAX_FAR_ERROR_M = 0.2  # far from the views, the covariance is itself less sure
SETTLED_PX = 2.0
SAME_PLACE = 0.02  # of the distance to the points, like the next
LEAST_ERROR = 1e-4
ROUGH_FIT = (
    "the map's points fit the frame only roughly: the pose could be a bay off on a repeating "
    "facade, or the calibration wrong"
)


@dataclass(frozen=True)
class PatchFit:
    """The pose of a frame's lens. `tracks` fit it: in the best view, this `share` of all tried."""

    solution: Solution
    seen: Correspondences
    map_drift_rad: float
    reach: float
    """The distance from the nearest view, in its baselines, whose errors grow with it."""
    position_error: float
    """What errors of the views' positions along their baselines add."""
    focal_px: float
    tracks: int
    share: float

    @property
    def pose(self) -> Transform:
        return self.solution.map_from_camera

    @cached_property
    def covariance(self) -> Array:
        """That of the measurement alone."""
        own = self.solution.covariance(self.map_drift_rad, self.focal_px, self.reach)
        return own + np.diag([self.position_error**2] * 3 + [0] * 3)

    @cached_property
    def error(self) -> float:
        """The position's standard deviation along its worst direction."""
        return math.sqrt(cv2.eigen(self.covariance[:3, :3])[1][0, 0])

    @property
    def misfit(self) -> float:
        return self.solution.misfit(self.map_drift_rad, self.focal_px)

    @property
    def fits_to_noise(self) -> bool:
        """No two real windows are quite alike, so patches a bay off do not fit to their noise.

        On real facades the misfit of true poses was below 1.5, and that of others above 3.5.
        """
        return self.misfit < 1.5 + 3 * self.share

    @property
    def is_far(self) -> bool:
        return self.reach > FAR_BASELINES

    @property
    def is_ample(self) -> bool:
        return self.share > AMPLE_SHARE and self.fits_to_noise

    def agrees_with(self, other: "PatchFit") -> bool:
        distance = self.pose.distance_to(other.pose)[0]
        return distance < (SAME_PLACE + 3 * self.map_drift_rad) * self.solution.range


def fit_patches(
    frame: CalibratedImage,
    views: Sequence[MappedView],
    pose: Transform,
    count: int = PATCHES,
    strides: tuple[int, ...] = BOTH_STRIDES,
    more: Callable[[Transform], list[Correspondences]] = lambda _: [],
) -> PatchFit | None:
    """Align about `count` patches, and again if they move the pose beyond their reach."""
    count = max(count // len(views), min(count, MIN_PATCHES))
    reach_px = SETTLED_PX * max(strides[0] - 1, 1)
    for _ in range(2):
        parts, tried = zip(*(v.observe(frame, pose, count, strides) for v in views), strict=True)
        counts = [len(part.rays) for part in parts]
        if sum(counts) < MIN_TRACKS:
            return None
        seen = Correspondences.joined([*parts, *more(pose)])
        solution = resolve_flip(seen, refine(seen, pose))
        moved_rad = reprojection_errors(seen.rays, seen.points, pose)[solution.inliers]
        pose = solution.map_from_camera
        if np.count_nonzero(moved_rad > reach_px / frame.camera.focal_px) < 0.15 * len(moved_rad):
            break
    bounds = pairwise(accumulate(counts, initial=0))
    found = [np.count_nonzero(solution.inliers[start:end]) for start, end in bounds]
    share = float(max(a / max(b, MIN_TRACKS) for a, b in zip(found, tried, strict=True)))
    if (tracks := int(sum(found))) < MIN_TRACKS or share < MIN_TRACKED_SHARE:
        return None
    errors = np.square([(view.drift_rad, view.position_error) for view in views])
    drift, error = np.sqrt(found @ errors / tracks).tolist()
    reach = min(view.reach(pose.translation) for view in views)
    error = math.hypot(error, error * reach, LEAST_ERROR * solution.range)
    return PatchFit(solution, seen, drift, reach, error, frame.camera.focal_px, tracks, share)
