"""A frame's pose near a prior: the map's patches are sought where the prior puts them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import p3p_ransac
from buildrec_ros.geometry.correlation import search
from buildrec_ros.geometry.errors import NoPoseError, PriorError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.lens import Estimate, check_lens
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.patch_fit import (
    MAX_FAR_ERROR_M,
    ROUGH_FIT,
    SURE_SHARE,
    PatchFit,
    fit_patches,
)
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.resection import Resection

QUICK_PATCHES, QUICK_STRIDES = 64, (4, 1)
PROBES = 40  # of each view
MIN_PROBES = 8
STRIDES = 4, 8
REACH = 8  # in strides
MAX_SHIFT_RAD = 0.12  # a prior whose position moves the points further may hold two bays
MIN_CONTRAST = 3.0  # in grey levels
PLAIN_SIGHT = 0.25  # of a view's range: this near to it, a frame should show what it shows
BAY_MISFIT = 5.0  # a bay off, it was above this on real facades
SAFE_DRIFT_PX = 0.2
NOTHING_MAPPED = "nothing mapped is in view"


class GuidedSearch:
    """Looks for the points of views in a frame, near the `prior` of its lens."""

    def __init__(self, frame: Query, prior: Transform, covariance: Array, distance: float) -> None:
        self._frame, self._prior = frame, prior
        shift_m, turn_rad = 3 * np.sqrt(covariance.diagonal().reshape(2, 3).max(1))
        self._is_loose = shift_m > MAX_SHIFT_RAD * distance
        self._radius_px = frame.camera.focal_px * math.hypot(shift_m / distance, turn_rad)
        self._stride = STRIDES[self._radius_px > 1.3 * REACH * STRIDES[0]]

    def quick(self, view: MappedView) -> Estimate | None:
        """The pose from a few points of one view, if they leave no doubt."""
        if self._is_loose:
            return None
        fit = fit_patches(self._frame, [view], self._prior, QUICK_PATCHES, QUICK_STRIDES)
        if not (fit and fit.is_ample and _is_this_bay(fit)) or fit.is_far:
            return None
        try:
            return check_lens(self._frame, [view], fit, fit.seen.rays, fit.seen.points)
        except NoPoseError:
            return None

    def thorough(self, views: Sequence[MappedView]) -> Estimate:
        """From more points of several views. Descriptors settle a wide prior, or a rough fit."""
        if not self._is_loose:
            try:
                return self._correlated(views)
            except NoPoseError:
                if self._radius_px < REACH * STRIDES[-1]:
                    raise
        return self._matched(views)

    def _correlated(self, views: Sequence[MappedView]) -> Estimate:
        frame, position = self._frame, self._prior.translation
        views = [v for v in views if len(v.predict(frame, self._prior, PROBES)[0]) >= PROBES / 2]
        if not views:
            raise NoPoseError(NOTHING_MAPPED)
        rays, points, detailed = zip(*(self._probe(v) for v in views), strict=True)
        if max(detailed) < MIN_PROBES:
            raise NoPoseError("the frame has next to no detail where the map's points are")
        is_plain = any(
            count >= PROBES / 2
            and math.dist(view.map_from_view.translation, position) < PLAIN_SIGHT * view.range
            for view, count in zip(views, detailed, strict=True)
        )
        failure = PriorError if is_plain else NoPoseError
        tolerance = 0.7 * self._stride / frame.camera.focal_px
        pose = p3p_ransac(np.vstack(rays), np.vstack(points), tolerance, MIN_PROBES)
        if not (fit := pose and fit_patches(frame, views, pose)):
            raise failure("the frame does not show the map's points where the prior puts them")
        if fit.is_far and (fit.error > MAX_FAR_ERROR_M or not _is_this_bay(fit)):
            raise NoPoseError("the frame is too far from the map's views")
        if _is_this_bay(fit):
            return check_lens(frame, views, fit, np.vstack(rays), np.vstack(points))
        try:
            return self._matched(views)
        except NoPoseError:
            raise (failure if fit.misfit > BAY_MISFIT else NoPoseError)(ROUGH_FIT) from None

    def _matched(self, views: Sequence[MappedView]) -> Estimate:
        return Resection(self._frame, self._frame.coarse, views).solve()[0]

    def _probe(self, view: MappedView) -> tuple[Array, Array, int]:
        """The rays and points that correlation finds, and at how many the frame has detail."""
        frame = self._frame
        chosen, guess, warps = view.predict(frame, self._prior, PROBES)
        pixels, contrast = search(
            view.image.pyramid, frame.pyramid, view.xy[chosen], guess, warps, self._stride, REACH
        )
        rays = frame.camera.rays(pixels)
        found = np.isfinite(rays[:, 0])
        return rays[found], view.points[chosen[found]], int(np.sum(contrast > MIN_CONTRAST))


def _is_this_bay(fit: PatchFit) -> bool:
    """A rough map would excuse patches that are a bay off, so it does only if most are found."""
    drift = min(fit.map_drift_rad, SAFE_DRIFT_PX / fit.focal_px)
    judged = fit if fit.share > SURE_SHARE else replace(fit, map_drift_rad=drift)
    return judged.fits_to_noise and not fit.solution.has_mirror
