"""The fast path: looking where the hypotheses say, before searching the whole map."""

from dataclasses import replace

from buildrec_ros.database.database import Database
from buildrec_ros.features.image import size_of
from buildrec_ros.geometry.transform import carry_covariance
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.result import Candidate, Location, Pose, Recognition, Status
from buildrec_ros.threads import serial_algebra
from buildrec_ros.tracking.estimation.hypothesis import PLAIN_CHI2, TrackHypothesis
from buildrec_ros.tracking.estimation.kalman import POSE
from buildrec_ros.tracking.estimation.mixture import Mixture
from buildrec_ros.tracking.estimation.observations import Kind, of_pose
from buildrec_ros.tracking.freeze import FROZEN
from buildrec_ros.tracking.tracker import Tracker
from buildrec_ros.tracking.upright_frame import Finding, UprightFrame

EXPECTED_VIEWS, GPS_VIEWS = 3, 4
EXPECTED_HYPOTHESES, MIN_EXPECTED_WEIGHT = 3, 0.02
# A place is asked for a pose from this probability, if its rivals have no more than this share.
LIKELY, RIVALS = 0.3, 0.05


@serial_algebra
def find_guided(upright: UprightFrame, tracker: Tracker, frozen: bool) -> Finding:
    """The pose near a settled hypothesis, or else a search, unless the camera is at fault."""
    if frozen:
        return _nothing(FROZEN)
    database, contradicted, guided, failure = tracker.localizer.database, [], None, ""
    for each in _worth_following(tracker.mixture) if tracker.has_points else ():
        location, view = _locate(upright, tracker, each)
        if location.pose:
            seen = of_pose(location.pose, view, upright.base_from_camera, database)
            is_plain = each.chi2(seen) < PLAIN_CHI2
            if is_plain or each.ratio(seen):
                guided = _posed(location, _candidate(view, each.weight, database))
                if is_plain and each.settled:
                    return Finding(guided, guided=True)
                break
        if location.pose or location.contradicts_prior:
            contradicted.append(each)
        failure = location.reason
    if not guided and upright.fault:
        return _nothing(upright.fault)
    result = upright.search(_expected_views(upright, tracker))
    if guided and not result.pose:
        return Finding(guided, tuple(contradicted), guided=True)
    if result.status is Status.UNKNOWN:  # the track may yet name it
        result = replace(result, pose_reason=failure or result.reason)
    return Finding(result, tuple(contradicted))


def named_by_track(result: Recognition, tracker: Tracker) -> Recognition:
    """The answer with the landmark of the view that has just confirmed the track."""
    leader, probability = tracker.confirmed, tracker.mixture.probability
    if not leader or leader.view is None or leader.kind is Kind.LANDMARK:
        return result
    known = [replace(c, posterior=probability) for c in result.candidates if c.view == leader.view]
    best = known[0] if known else _candidate(leader.view, probability, tracker.localizer.database)
    return _named(result, best)


def _nothing(fault: str) -> Finding:
    return Finding(Recognition(Status.UNKNOWN, reason=fault, pose_reason=fault))


def _worth_following(mixture: Mixture) -> list[TrackHypothesis]:
    """A hint, and the leader. A pose at one of two twins would decide between them unjustly."""
    leader, probability = mixture.leader, mixture.probability
    is_clear = probability > LIKELY and 1 - mixture.lost - probability < RIVALS * probability
    leading = [leader] if leader and (leader.kind is Kind.POSE or is_clear) else []
    return [each for each in mixture.hypotheses if each.is_hint and each not in leading] + leading


def _locate(upright: UprightFrame, tracker: Tracker, each: TrackHypothesis) -> tuple[Location, int]:
    poses, camera = tracker.localizer.poses, each.camera(upright.base_from_camera)
    lens = tracker.localizer.lenses.camera(upright.camera, size_of(upright.image))
    if not (lens and (views := poses.views_near(camera))):
        return Location(), 0
    lever_arm = camera.translation - each.filter.map_from_base.translation
    prior = Pose(camera, carry_covariance(each.filter.covariance[POSE, POSE], lever_arm))
    return poses.locate(Query(upright.image, lens), views, prior), views[0]


def _expected_views(upright: UprightFrame, tracker: Tracker) -> list[int]:
    """Those near the likelier hypotheses and the GPS reading."""
    views, surroundings = [], tracker.surroundings
    for each in tracker.mixture.hypotheses[:EXPECTED_HYPOTHESES] if surroundings else ():
        if each.weight > MIN_EXPECTED_WEIGHT or each.is_hint:
            camera = each.camera(upright.base_from_camera)
            views += surroundings.views_like(camera, each.filter.error_m, EXPECTED_VIEWS)
    if upright.frame.gps:
        views += surroundings.views_at(upright.frame.gps, GPS_VIEWS)
    return list(dict.fromkeys(views))


def _posed(location: Location, best: Candidate) -> Recognition:
    pose, relative = location.pose, location.relative_pose
    return _named(
        Recognition(Status.UNKNOWN, pose=pose, relative_pose=relative, pose_reason=""), best
    )


def _candidate(view: int, probability: float, database: Database) -> Candidate:
    landmark = database.landmarks[database.labels[view]]
    return Candidate(landmark, probability, view, database.views[view].name, verified=True)


def _named(result: Recognition, best: Candidate) -> Recognition:
    unknown = 1 - best.posterior
    return replace(
        result, status=Status.RECOGNIZED, candidates=(best,), unknown_probability=unknown, reason=""
    )
