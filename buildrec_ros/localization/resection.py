"""A frame's pose among mapped views: P3P on SIFT matches, verified and refined by patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import Correspondences, p3p_ransac, refine, resolve_flip
from buildrec_ros.geometry.depth import compatible
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.feature_image import FeatureImage
from buildrec_ros.geometry.solution import Solution
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.mapped_view import MIN_TRACKED_SHARE, MIN_TRACKS, MappedView

MATCH_TOLERANCE_PX = 4.0
EPIPOLAR_TOLERANCE_PX = 2.0
SETTLED_PX = 2.0
MIN_FEATURES = 6
MAX_HYPOTHESES = 3
CLEAR_RATIO = 3.0  # a pose with this many times another's features needs no further comparison
DISTINCT_RATIO = 0.7  # a match with a lower distance ratio has no look-alike in either image
MIN_DISTINCT = 4
RIVAL_TRACKS = 0.7
SAME_PLACE = 0.02  # of the distance to the points


@dataclass(frozen=True)
class Estimate:
    """The pose of a frame's lens, and the distance to what it sees.

    `covariance` is that of the measurement. `focal_covariance` is what doubtful focal lengths add.
    """

    map_from_frame: Transform
    covariance: Array
    focal_covariance: Array
    range: float
    beyond_doubt: bool

    @property
    def error(self) -> float:
        """The measurement's standard deviation along its worst direction."""
        return float(np.sqrt(np.linalg.eigvalsh(self.covariance[:3, :3])[-1]))

    def agrees_with(self, other: "Estimate") -> bool:
        distance = self.map_from_frame.distance_to(other.map_from_frame)[0]
        return distance < SAME_PLACE * min(self.range, other.range)


@dataclass(frozen=True)
class _Hypothesis:
    """A pose, the number of the frame's features that agree, and how many of them are distinct."""

    pose: Transform
    features: int
    distinct: int


@dataclass(frozen=True)
class _Trial:
    """A hypothesis after its patches were looked for.

    `tracks` were found: in the best view, this `share` of those in sight. `explained` is the share
    of the distinct matches, with or without depth, that the pose allows.
    """

    hypothesis: _Hypothesis
    solution: Solution
    map_drift_rad: float
    misfit: float
    tracks: int
    share: float
    explained: float

    @property
    def fits_to_noise(self) -> bool:
        """No two real windows are quite alike, so patches a bay off do not fit to their noise.

        On real facades the misfit of true poses was below 1.5, and that of others above 3.5.
        """
        return self.misfit < 1.5 + 3 * self.share

    @property
    def is_credible(self) -> bool:
        """Blur or a rough calibration spoil the fit too, so many distinct matches will also do."""
        if self.fits_to_noise:
            return self.explained > 0.3
        return self.hypothesis.distinct >= 25 and self.explained > 0.6 and self.share > 0.4

    @property
    def is_beyond_doubt(self) -> bool:
        return self.hypothesis.distinct >= 6 and self.explained > 0.5 and self.share > 0.45


class Resection:
    """The matches of one frame with a few views."""

    def __init__(self, frame: FeatureImage, views: Sequence[MappedView]) -> None:
        self._frame, self._mapped = frame, views
        self._matches = [frame.match(view.image) for view in views]
        self._closest = int(np.argmax([np.sum(r < DISTINCT_RATIO) for *_, r in self._matches]))

    def solve(self) -> Estimate:
        """The pose, unless the evidence is thin or another pose explains the frame as well."""
        hypotheses = self._propose()
        if not hypotheses:
            raise NoPoseError(f"fewer than {MIN_FEATURES} features agree on a pose")
        trials = [trial for each in hypotheses if (trial := self._test(each))]
        if not trials:
            raise NoPoseError("the frame does not show the map's points where the pose puts them")
        trials.sort(key=lambda trial: (not trial.is_credible, -trial.tracks))
        best, camera = trials[0], self._frame.camera
        solution = best.solution
        if not best.is_credible:
            raise NoPoseError(
                "the map's points fit the frame only roughly: the pose could be a bay off on a "
                "repeating facade, or the calibration wrong"
            )
        if solution.has_mirror:
            raise NoPoseError("the facade is small and flat, and two mirrored poses fit it")
        rivals = [
            trial
            for trial in trials[1:]
            if (trial.fits_to_noise or trial.is_credible)
            and solution.map_from_camera.distance_to(trial.solution.map_from_camera)[0]
            > (SAME_PLACE + 3 * best.map_drift_rad) * solution.range
        ]
        least = max([MIN_DISTINCT, *(1.4 * rival.hypothesis.distinct for rival in rivals)])
        if best.hypothesis.distinct < least or any(
            rival.tracks > RIVAL_TRACKS * best.tracks for rival in rivals
        ):
            raise NoPoseError("the facade repeats, and the pose could be a bay off")
        focal_errors = [view.image.camera.focal_error for view in self._mapped]
        return Estimate(
            solution.map_from_camera,
            solution.covariance(best.map_drift_rad, camera.focal_px),
            solution.focal_covariance(float(np.hypot(camera.focal_error, max(focal_errors)))),
            solution.range,
            best.is_beyond_doubt and not rivals,
        )

    def _propose(self) -> list[_Hypothesis]:
        """Sequential RANSAC: the pose that most matches agree on, then those of the rest."""
        pairs = zip(self._mapped, self._matches, strict=True)
        points = np.concatenate([view.points[theirs] for view, (_, theirs, _) in pairs])
        ours, _, ratios = map(np.concatenate, zip(*self._matches, strict=True))
        rays, left = self._frame.rays[ours], np.isfinite(points[:, 0])
        tolerance = MATCH_TOLERANCE_PX / self._frame.camera.focal_px
        hypotheses: list[_Hypothesis] = []
        needed = MIN_FEATURES
        while len(hypotheses) < MAX_HYPOTHESES and left.sum() >= needed:
            pose, inliers = p3p_ransac(rays[left], points[left], tolerance, needed)
            agreeing = np.flatnonzero(left)[inliers]
            features = len(set(ours[agreeing].tolist()))
            if features < needed:
                break
            distinct = len(set(ours[agreeing[ratios[agreeing] < DISTINCT_RATIO]].tolist()))
            hypotheses.append(_Hypothesis(pose, features, distinct))
            seen = self._frame.camera.project(pose.inverse().apply(points))
            left &= ~(np.linalg.norm(seen - self._frame.xy[ours], axis=1) < 3 * MATCH_TOLERANCE_PX)
            needed = max(needed, int(features / CLEAR_RATIO))
        return hypotheses

    def _test(self, hypothesis: _Hypothesis) -> _Trial | None:
        """Look for the patches, and once more if they move the pose beyond the tracker's reach."""
        frame, pose = self._frame, hypothesis.pose
        closest, (ours, theirs, ratios) = self._mapped[self._closest], self._matches[self._closest]
        for _ in range(2):
            parts, tried = zip(*(each.observe(frame, pose) for each in self._mapped), strict=True)
            counts = [len(part.rays) for part in parts]
            if sum(counts) < MIN_TRACKS:
                return None
            seen = Correspondences.joined(
                [*parts, *closest.observe_unmapped(frame, pose, ours, theirs)]
            )
            solution = resolve_flip(seen, refine(seen, pose))
            moved_rad = np.percentile(seen.errors(pose)[solution.inliers], 90)
            pose = solution.map_from_camera
            if moved_rad * frame.camera.focal_px < SETTLED_PX:
                break
        found = np.array(
            [each.sum() for each in np.split(solution.inliers, np.cumsum(counts))[:-1]]
        )
        share = float(np.max(found / np.maximum(tried, MIN_TRACKS)))
        if found.sum() < MIN_TRACKS or share < MIN_TRACKED_SHARE:
            return None
        drift = float(np.sqrt(np.average([a.drift_rad**2 for a in self._mapped], weights=found)))
        distinct = ratios < DISTINCT_RATIO
        allowed = compatible(
            closest.image.rays[theirs[distinct]],
            frame.rays[ours[distinct]],
            pose.inverse() @ closest.map_from_view,
            EPIPOLAR_TOLERANCE_PX / frame.camera.focal_px + 2 * drift,
        )
        explained = float(allowed.sum() / max(distinct.sum(), 1))
        misfit = solution.misfit(drift, frame.camera.focal_px)
        return _Trial(hypothesis, solution, drift, misfit, int(found.sum()), share, explained)
