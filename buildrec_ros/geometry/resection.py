"""A frame's pose among mapped views: proposed by features, then tested and sharpened by patches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.absolute import Observations, Solution, consensus, refine
from buildrec_ros.geometry.anchor import MIN_TRACKED_SHARE, MIN_TRACKS, Anchor
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.sight import Sight
from buildrec_ros.geometry.transform import Transform

MATCH_TOLERANCE_PX = 4.0
MIN_FEATURES = 8
MIN_RIVAL_FEATURES = 6
CLEAR_LEAD = 3.0
DISTINCT_RATIO = 0.7
MIN_DISTINCT = 4
SURE_DISTINCT = 15
SURE_SHARE = 0.5
RIVAL_TRACKS = 0.7
SAME_PLACE = 0.03  # of the distance to the points


@dataclass(frozen=True)
class Fix:
    """The pose of a frame's lens with its 6 x 6 covariance, which leaves the map's alignment out."""

    map_from_frame: Transform
    covariance: Array
    range: float
    beyond_doubt: bool

    @property
    def error(self) -> float:
        """The position's standard deviation along its worst direction."""
        return float(np.sqrt(np.linalg.eigvalsh(self.covariance[:3, :3])[-1]))

    def agrees_with(self, other: "Fix") -> bool:
        distance = self.map_from_frame.distance_to(other.map_from_frame)[0]
        return distance < SAME_PLACE * min(self.range, other.range)


@dataclass(frozen=True)
class _Proposal:
    """A pose, the number of the frame's features that agree, and how many have no look-alike."""

    pose: Transform
    features: int
    distinct: int
    range: float


@dataclass(frozen=True)
class _Trial:
    """A proposal after its patches were looked for. `share` of them were found, in the best view."""

    solution: Solution
    seen: Observations
    tracks: int
    share: float


class Resection:
    """The matches of one frame with a few views, of which the first resembles it most."""

    def __init__(self, frame: Sight, anchors: Sequence[Anchor]) -> None:
        self._frame, self._anchors = frame, anchors
        self._matches = [frame.match(anchor.sight) for anchor in anchors]

    def solve(self) -> Fix:
        """The pose, unless another one explains the frame about as well."""
        proposals = self._propose()
        best = proposals[0] if proposals else None
        if best is None or best.features < MIN_FEATURES:
            count = best.features if best else 0
            raise NoPoseError(
                f"only {count} features agree on a pose, and {MIN_FEATURES} are needed"
            )
        contenders = [p for p in proposals if CLEAR_LEAD * p.features > best.features]
        tried = [(p, trial) for p in contenders if (trial := self._try(p.pose))]
        self.debug = (
            [(p.features, p.distinct) for p in proposals],
            [(t.tracks, round(t.share, 2)) for _, t in tried],
        )
        if not tried:
            raise NoPoseError("the frame does not show the map's points where the pose puts them")
        (best, trial), *rivals = sorted(tried, key=lambda pair: -pair[1].tracks)
        pose = trial.solution.map_from_camera
        for rival, other in rivals:
            apart = pose.distance_to(other.solution.map_from_camera)[0] > SAME_PLACE * best.range
            close = other.tracks > RIVAL_TRACKS * trial.tracks or rival.distinct > best.distinct
            if apart and close:
                raise NoPoseError("the facade repeats, and two poses a bay or more apart both fit")
        if best.distinct < MIN_DISTINCT:
            raise NoPoseError("only repeated features match, so the pose could be a bay off")
        drift = float(np.sqrt(np.mean([anchor.drift_rad**2 for anchor in self._anchors])))
        self.debug += (trial.solution, drift)
        sure = len(contenders) == 1 and best.distinct >= SURE_DISTINCT and trial.share > SURE_SHARE
        return Fix(pose, trial.solution.covariance(drift), best.range, sure)

    def _propose(self) -> list[_Proposal]:
        """The pose that most matches agree on, then the best ones for the matches left over."""
        pairs = zip(self._anchors, self._matches, strict=True)
        points = np.concatenate([anchor.points[theirs] for anchor, (_, theirs, _) in pairs])
        ours, _, ratios = map(np.concatenate, zip(*self._matches, strict=True))
        rays, left = self._frame.rays[ours], np.isfinite(points[:, 0])
        tolerance = MATCH_TOLERANCE_PX / self._frame.camera.focal_px
        proposals: list[_Proposal] = []
        needed = MIN_RIVAL_FEATURES
        while len(proposals) < 3 and left.sum() >= needed:
            pose, inliers = consensus(rays[left], points[left], tolerance, needed)
            agreeing = np.flatnonzero(left)[inliers]
            features = len(set(ours[agreeing].tolist()))
            if features < needed:
                break
            distinct = len(set(ours[agreeing[ratios[agreeing] < DISTINCT_RATIO]].tolist()))
            distance = np.median(np.linalg.norm(points[agreeing] - pose.translation, axis=1))
            proposals.append(_Proposal(pose, features, distinct, float(distance)))
            seen = self._frame.camera.project(pose.inverse().apply(points))
            left &= ~(np.linalg.norm(seen - self._frame.xy[ours], axis=1) < 3 * MATCH_TOLERANCE_PX)
            needed = max(needed, int(features / CLEAR_LEAD))
        return sorted(proposals, key=lambda proposal: -proposal.features)

    def _try(self, pose: Transform) -> _Trial | None:
        parts, tried = zip(*(a.observe(self._frame, pose) for a in self._anchors), strict=True)
        counts = [len(part.rays) for part in parts]
        if sum(counts) < MIN_TRACKS:
            return None
        extra = self._anchors[0].observe_unmapped(self._frame, pose, *self._matches[0][:2])
        seen = Observations.joined([*parts, *extra])
        solution = refine(seen, pose)
        found = [int(each.sum()) for each in np.split(solution.inliers, np.cumsum(counts))[:-1]]
        share = max(n / max(total, MIN_TRACKS) for n, total in zip(found, tried, strict=True))
        if sum(found) < MIN_TRACKS or share < MIN_TRACKED_SHARE:
            return None
        return _Trial(solution, seen, sum(found), share)
