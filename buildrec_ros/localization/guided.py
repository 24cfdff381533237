"""A frame's pose near a prior: the map's patches are sought where the prior puts them."""

from collections.abc import Sequence

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import p3p_ransac, robust_step
from buildrec_ros.geometry.correlation import search
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.patches import determinants, median
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.lens import lens_covariance
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.patch_fit import AMPLE_SHARE, ROUGH_FIT, fit_patches
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.resection import Estimate

PROBES = 20, 40  # of each view, in a quick and in a thorough search
PATCHES = 64, 120
MAX_REACH = 8
MIN_PROBES = 8
STRIDES = 4, 8
PLAIN_ZOOM = 1.6  # a point that looks this much as it did in its view should be found
MIN_CONTRAST = 3.0  # in grey levels


class GuidedSearch:
    """Looks for the points of a few views in a frame, near a prior of its lens."""

    def __init__(
        self,
        frame: Query,
        views: Sequence[MappedView],
        prior: Transform,
        covariance: Array,
        thorough: bool,
    ) -> None:
        self._frame, self._prior, self._thorough = frame, prior, thorough
        probes = [(view, *view.predict(frame, prior, PROBES[thorough])) for view in views]
        self._probes = [probe for probe in probes if len(probe[1])]
        self.expected = 0
        """How many points should have been plain to see, where the frame has detail."""
        ranges = [view.points[chosen] - prior.translation for view, chosen, *_ in self._probes]
        distance = median(np.linalg.norm(np.vstack(ranges), axis=1)) if ranges else np.inf
        variances = covariance.diagonal()
        self.shift_rad = float(3 * np.sqrt(variances[:3].max()) / distance)
        """How far the prior's doubt in position may move a point."""
        self._radius_px = frame.camera.focal_px * np.hypot(
            self.shift_rad, 3 * np.sqrt(variances[3:].max())
        )
        self.covers_prior = bool(self._radius_px < MAX_REACH * STRIDES[-1])

    def solve(self) -> Estimate:
        if sum(len(chosen) for _, chosen, *_ in self._probes) < PROBES[0]:
            raise NoPoseError("nothing mapped is in view")
        frame, views = self._frame, [view for view, *_ in self._probes]
        pose = self._rough_pose()
        fit = pose and fit_patches(frame, views, pose, PATCHES[self._thorough], strides=(1,))
        if not fit:
            raise NoPoseError("the frame does not show the map's points where the prior puts them")
        of_lens = lens_covariance(frame, views, fit)
        if not fit.fits_to_noise or fit.solution.has_mirror:
            raise NoPoseError(ROUGH_FIT)
        return Estimate(fit, of_lens, fit.share > AMPLE_SHARE)

    def _rough_pose(self) -> Transform | None:
        """P3P on the probes that correlation finds in small copies of the images."""
        frame, pixels, points, detailed = self._frame, [], [], 0
        stride = STRIDES[bool(self._radius_px > 1.3 * MAX_REACH * STRIDES[0])]
        reach = MAX_REACH if self._thorough else min(int(self._radius_px / stride) + 3, MAX_REACH)
        for view, chosen, guess, warps in self._probes:
            found, contrast = search(
                view.image.pyramid, frame.pyramid, view.xy[chosen], guess, warps, stride, reach
            )
            is_plain = np.abs(np.log(np.abs(determinants(warps)) + 1e-9)) < 2 * np.log(PLAIN_ZOOM)
            detailed += int(np.sum(contrast > MIN_CONTRAST))
            self.expected = max(self.expected, int(np.sum(contrast[is_plain] > MIN_CONTRAST)))
            pixels.append(found)
            points.append(view.points[chosen])
        if detailed < MIN_PROBES:
            raise NoPoseError("the frame has next to no detail where the map's points are")
        rays = frame.camera.rays(np.vstack(pixels))
        if (usable := np.isfinite(rays[:, 0])).sum() < MIN_PROBES:
            return None
        if not self._thorough:
            return robust_step(rays[usable], np.vstack(points)[usable], self._prior)
        tolerance = 0.7 * stride / frame.camera.focal_px
        return p3p_ransac(rays[usable], np.vstack(points)[usable], tolerance, MIN_PROBES)
