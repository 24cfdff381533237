"""A frame's pose with no prior: P3P on matched features, verified and refined by patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from buildrec_ros.geometry.absolute import p3p_ransac, reprojection_errors
from buildrec_ros.geometry.depth import compatible
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.keypoints import Keypoints
from buildrec_ros.geometry.patches import BOTH_STRIDES
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.lens import Estimate, check_lens
from buildrec_ros.localization.mapped_view import MappedView
from buildrec_ros.localization.patch_fit import (
    AMPLE_SHARE,
    MATCH_TOLERANCE_PX,
    ROUGH_FIT,
    PatchFit,
    fit_patches,
)
from buildrec_ros.localization.query import Query

EPIPOLAR_TOLERANCE_PX = 2.5
QUICK_FEATURES = 500
MIN_FEATURES = 6
MAX_HYPOTHESES = 3
CLEAR_RATIO = 3.0  # a pose with this many times another's features needs no further comparison
DISTINCT_RATIO = 0.7  # a match with a lower distance ratio has no look-alike in either image
REPEATED_RATIO = 1.0  # one with a higher ratio has a look-alike that is as good
MIN_DISTINCT = 4
DISTINCT_PER_REPEATED = 0.25
RIVAL_TRACKS = 0.7


@dataclass(frozen=True)
class _Trial:
    """A pose on which `distinct` matches without a look-alike agree, and `repeated` ones with one.

    `explained` is the share of all distinct matches, with or without depth, that the pose allows.
    """

    fit: PatchFit
    distinct: int
    repeated: int
    explained: float

    @property
    def is_credible(self) -> bool:
        """Blur or a rough calibration spoil the fit too, so many distinct matches will also do."""
        if self.fit.fits_to_noise:
            return self.explained > 0.3
        return self.distinct >= 25 and self.explained > 0.6 and self.fit.share > 0.4

    def is_beyond_doubt(self, has_rivals: bool) -> bool:
        repeats = has_rivals or self.distinct < 2 * DISTINCT_PER_REPEATED * self.repeated
        least_share = 0.85 if repeats else AMPLE_SHARE
        return self.distinct >= 12 and self.explained > 0.5 and self.fit.share > least_share


class Resection:
    """The matches of a frame's `features` with a few views.

    A `quick` one matches only the strongest features, and only with the first view. It seeks
    patches only close to where those put them.
    """

    def __init__(
        self, frame: Query, features: Keypoints, views: Sequence[MappedView], quick: bool = False
    ) -> None:
        self._frame, self._features, self._views = frame, features, views
        self._strides = (1,) if quick else BOTH_STRIDES
        self._matches = [
            features.match(view.keypoints, QUICK_FEATURES if quick else None)
            for view in views[: 1 if quick else None]
        ]
        self._closest = int(np.argmax([np.sum(r < DISTINCT_RATIO) for *_, r in self._matches]))
        pairs = zip(views, self._matches, strict=False)
        points = np.concatenate([view.points[theirs] for view, (_, theirs, _) in pairs])
        ours, _, ratios = map(np.concatenate, zip(*self._matches, strict=True))
        mapped = np.isfinite(points[:, 0])
        self._ours, self._points, self._ratios = ours[mapped], points[mapped], ratios[mapped]

    def solve(self) -> tuple[Estimate, bool]:
        """The pose and whether it is beyond doubt, unless another explains the frame as well."""
        hypotheses = self._propose()
        if not hypotheses:
            raise NoPoseError(f"fewer than {MIN_FEATURES} features agree on a pose")
        trials = [trial for each in hypotheses if (trial := self._test(*each))]
        if not trials:
            raise NoPoseError("the frame does not show the map's points where the pose puts them")
        best, *others = sorted(trials, key=lambda trial: (not trial.is_credible, -trial.fit.tracks))
        rays = self._features.rays[self._ours]
        estimate = check_lens(self._frame, self._views, best.fit, rays, self._points)
        if not best.is_credible:
            raise NoPoseError(ROUGH_FIT)
        if best.fit.solution.has_mirror:
            raise NoPoseError("the facade is small and flat, and two mirrored poses fit it")
        rivals = [
            trial
            for trial in others
            if (trial.fit.fits_to_noise or trial.is_credible)
            and not best.fit.agrees_with(trial.fit)
        ]
        least = max(
            [
                MIN_DISTINCT,
                DISTINCT_PER_REPEATED * max(trial.repeated for trial in trials),
                *(1.4 * rival.distinct for rival in rivals),
            ]
        )
        if best.distinct < least or any(
            rival.fit.tracks > RIVAL_TRACKS * best.fit.tracks for rival in rivals
        ):
            raise NoPoseError("the facade repeats, and the pose could be a bay off")
        return estimate, best.is_beyond_doubt(bool(rivals))

    def _propose(self) -> list[tuple[Transform, int, int]]:
        """Sequential RANSAC: the pose that most matches agree on, then those of the rest."""
        ours, points, ratios = self._ours, self._points, self._ratios
        rays, left = self._features.rays[ours], np.ones(len(ours), bool)
        tolerance = MATCH_TOLERANCE_PX / self._frame.camera.focal_px
        hypotheses: list[tuple[Transform, int, int]] = []
        needed = MIN_FEATURES
        while len(hypotheses) < MAX_HYPOTHESES:
            if not (pose := p3p_ransac(rays[left], points[left], tolerance, needed)):
                break
            errors = reprojection_errors(rays, points, pose)
            agreeing = left & (errors < tolerance)
            if (features := len(np.unique(ours[agreeing]))) < needed:
                break
            distinct = np.unique(ours[agreeing & (ratios < DISTINCT_RATIO)])
            repeated = np.setdiff1d(ours[agreeing & (ratios > REPEATED_RATIO)], distinct)
            hypotheses.append((pose, len(distinct), len(repeated)))
            left &= errors > 3 * tolerance
            needed = max(needed, int(features / CLEAR_RATIO))
        return hypotheses

    def _test(self, pose: Transform, distinct: int, repeated: int) -> _Trial | None:
        frame, closest = self._frame, self._views[self._closest]
        ours, theirs, ratios = self._matches[self._closest]
        matched = self._features.only(ours)
        unmapped = partial(closest.observe_unmapped, frame, matched=matched, ours=theirs)
        if not (fit := fit_patches(frame, self._views, pose, strides=self._strides, more=unmapped)):
            return None
        allowed = compatible(
            closest.keypoints.rays[theirs],
            matched.rays,
            fit.pose.inverse() @ closest.map_from_view,
            EPIPOLAR_TOLERANCE_PX / frame.camera.focal_px + 2 * fit.map_drift_rad,
        )[ratios < DISTINCT_RATIO]
        return _Trial(fit, distinct, repeated, float(allowed.sum() / max(len(allowed), 1)))
