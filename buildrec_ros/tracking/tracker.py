"""The tracker: odometry carries its hypotheses, and each frame weighs and corrects them."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.localizer import Localizer
from buildrec_ros.tracking.continuity import Continuity
from buildrec_ros.tracking.estimation.hypothesis import PLAIN_CHI2, Association, TrackHypothesis
from buildrec_ros.tracking.estimation.kalman import POSE, yaw_of
from buildrec_ros.tracking.estimation.mixture import FrameEvidence, Mixture
from buildrec_ros.tracking.estimation.observations import (
    Kind,
    Observation,
    observations_of,
    of_hint,
)
from buildrec_ros.tracking.estimation.odometry import Movement, Odometer
from buildrec_ros.tracking.frame import NO_MOUNTING
from buildrec_ros.tracking.novelty import Novelty
from buildrec_ros.tracking.probation import ON_PROBATION, Probation
from buildrec_ros.tracking.surroundings import Surroundings
from buildrec_ros.tracking.track import State, Track
from buildrec_ros.tracking.upright_frame import Finding, UprightFrame

FOUND, KEPT = 0.95, 0.5  # the probabilities from which a place is given out, and to which it stays
# Faint likenesses that fit each other are common, so a place also needs one of these to be found.
FOUND_ODDS, FOUND_VIEWS = 15.0, 5.0
SURE_ODDS = 900.0  # from which a place is `tracking`: a likeness may deceive for a few frames
SETTLED = 0.99  # a search that is less sure is repeated on the next frame
CONFIRMING_RATIO = 60.0
RENEWING_RATIO = 5.0  # a place that falls short of that has still corrected the odometry
PRECISE_M = 0.35  # with a wider `error_m`, a pose may well be half a metre off
ROUGH_M, POSES_LAST_NS = 2.0, 30 * 10**9  # the same for an uncalibrated camera that has had a pose
MAX_COASTING_M = 100.0
MAX_ERROR_M = {Kind.POSE: 15.0, Kind.PLACE: 40.0}
# The chance that a frame shows what is mapped and in view. A place is less sure of what that is.
SEEN_IF_IN_VIEW, SEEN_AT_PLACE = 0.7, 0.5
POSE_VIEW_M, POSE_VIEW_S = 0.7, 0.25  # after these, a frame with no pose counts in full
MAX_PACE = 2.0  # it also stands for dropped frames, but one alone may show a passing lorry
GPS_GAIN = 5.0


class Tracker:
    """`confirmed` is the hypothesis that the last frame has made sure, and `measured` its pose."""

    def __init__(self, localizer: Localizer) -> None:
        self._use(localizer)
        self.mixture, self.motion = Mixture(), Movement()
        self.confirmed: TrackHypothesis | None = None
        self.measured: BasePose | None = None
        self._posed_ns = -math.inf
        self._odometer, self._novelty, self._stamp_ns = Odometer(), Novelty(), 0
        self._probation, self._continuity = Probation(), Continuity()
        self._reason, self._why_lost, self._why_withheld = Track.reason, "", ""
        self._was_mounted = self._needs_pose = False
        self._why_carried = ""

    def go_on_in(self, localizer: Localizer) -> bool:
        """Change to another edition of the same map, if that is one."""
        old, new = self.localizer.database, localizer.database
        is_same = old.path == new.path and old.map_frame.origin == new.map_frame.origin
        if is_same:
            self._use(localizer)
            for each in self.mixture.hypotheses:
                each.settled &= old is new
        return is_same

    def predict(self, stamp_ns: int, odometry: Transform | None) -> None:
        self.motion, self._stamp_ns = self._odometer.read(stamp_ns, odometry), stamp_ns
        self.confirmed = self.measured = None
        self._novelty.move(self.motion)
        self._continuity.move(self.motion)
        self.mixture.predict(self.motion)
        self._give_up()

    def see_nothing(self, reason: str) -> None:
        self._reason = reason

    def update(self, upright: UprightFrame, finding: Finding) -> None:
        frame, result, mounting = upright.frame, finding.result, upright.base_from_camera
        self._needs_pose = self.has_points and bool(frame.camera or frame.camera_reason)
        self._reason = result.reason or result.pose_reason or "the match is too faint"
        if why := self._unusable(upright, finding):
            return self.see_nothing(why)
        seen = observations_of(
            result, mounting, self.localizer.database, self.surroundings.place_count
        )
        novelty = self._novelty.see(None if finding.guided else upright.thumbnail)
        self.mixture.age(novelty)
        leader = self.mixture.leader
        is_unexpected = bool(leader and leader.found and not leader.best_of(seen).is_plain)
        self._why_carried = self._continuity.break_at(upright, is_unexpected)
        is_carried = bool(self._why_carried)
        if leader and self.mixture.probability >= KEPT:
            self._probation.see(seen, leader)
        self._probation.age(math.inf if is_carried else novelty)
        by_time = min(abs(self.motion.seconds) / POSE_VIEW_S, MAX_PACE)
        pace = max(min(self.motion.metres / POSE_VIEW_M, 1.0), by_time)
        miss, prior = partial(self._miss, mounting), partial(self._prior, frame.gps)
        supported = self.mixture.update(
            FrameEvidence(seen, novelty, pace, miss, prior, finding.contradicted, is_carried)
        )
        if result.pose and seen:
            self.measured = BasePose(frame.stamp_ns, seen[0].map_from_base, seen[0].covariance)
            self._posed_ns = frame.stamp_ns
            for each in self.mixture.hypotheses:
                each.settled &= finding.guided
        leader = self.mixture.leader
        if leader and leader in supported and self.mixture.probability >= FOUND:
            self._confirm(leader, supported[leader], seen[0], finding)
        self._give_up()

    def track(self) -> Track:
        leader, odometry = self.mixture.leader, self.motion.odom_from_base
        if not self.surroundings:
            return Track(reason="the database does not say where its views were taken")
        is_coarse = self._needs_pose and leader and leader.kind is not Kind.POSE
        if not (leader and leader.found) or is_coarse or self._why_withheld:
            reason = self._why_withheld or "; ".join(filter(None, (self._why_lost, self._reason)))
            return Track(reason=reason, odometry_reason=self.motion.reason)
        base = leader.filter.map_from_base
        covariance = leader.filter.covariance[POSE, POSE] + leader.map_covariance
        reason = "" if self.confirmed else self._reason
        if self.confirmed and leader.filter.error_m > self._precise_m:
            reason = f"the frame fixes the pose only to {leader.filter.error_m:.1f} m"
        map_frame = self.localizer.database.map_frame
        geotag = map_frame.geotag_of(base.translation, yaw_of(base.rotation[:, 0]))
        return Track(
            State.COASTING if reason else State.TRACKING,
            reason,
            self.mixture.probability,
            BasePose(self._stamp_ns, base, covariance),
            odometry and base @ odometry.inverse(),
            geotag and replace(geotag, error_m=math.sqrt(covariance.diagonal()[:2].max())),
            self.motion.reason,
        )

    def hint(self, pose: BasePose) -> None:
        """A hypothesis that has seen nothing yet. It takes no weight from the others."""
        if not self.surroundings or not np.isfinite(pose.map_from_base.translation).all():
            return
        x, y, _ = pose.map_from_base.translation
        self.mixture.suggest(of_hint(pose, self.surroundings.height(x, y)))

    @property
    def _precise_m(self) -> float:
        """The widest error that is `tracking`. Between poses, a place is a step down."""
        if self._needs_pose:
            return PRECISE_M
        return ROUGH_M if self._stamp_ns - self._posed_ns < POSES_LAST_NS else math.inf

    def _use(self, localizer: Localizer) -> None:
        database = localizer.database
        self.localizer, self.surroundings = localizer, Surroundings(database)
        self.has_points = bool(
            localizer.settings.estimate_pose
            and database.map_frame.metric
            and database.posed_views
            and database.calibrated_views
            and any(database.derived("points"))
        )

    def _unusable(self, upright: UprightFrame, finding: Finding) -> str:
        """A mounting that fails spoils the frame. One that never came only withholds the track."""
        frame = upright.frame
        if frame.base_from_camera:
            self._was_mounted, self._why_withheld = True, ""
            return upright.step(finding.result).base_reason if finding.result.pose else ""
        if self._was_mounted:
            return frame.mounting_reason
        self._why_withheld = frame.mounting_reason * (frame.mounting_reason != NO_MOUNTING)
        return ""

    def _confirm(
        self, leader: TrackHypothesis, match: Association, best: Observation, finding: Finding
    ) -> None:
        seen, ratio = match
        if not seen or (seen.kind is not leader.kind and self._needs_pose):
            return
        is_held = leader.kind is Kind.PLACE and self._probation.holds(leader)
        if is_held:
            self.see_nothing(ON_PROBATION)
        is_faint = leader.odds < FOUND_ODDS and leader.plain_views < FOUND_VIEWS
        is_beaten = leader.odds < SURE_ODDS and seen is not best
        if not leader.found and (is_held or is_faint or is_beaten):
            return
        was_found, leader.found, self._why_lost = leader.found, True, ""
        if seen.kind is Kind.PLACE and ratio >= RENEWING_RATIO:
            leader.coasted_m = 0.0
        if ratio < CONFIRMING_RATIO or leader.odds < SURE_ODDS or is_held:
            return
        if seen.kind is Kind.POSE and leader.outranks(seen) and leader.chi2(seen) > PLAIN_CHI2:
            return self.see_nothing("the frame's pose is rough, and does not fit the track")
        if seen.kind is Kind.POSE and not finding.guided:
            place = finding.result.place
            sureness = max(finding.result.posterior, place.probability if place else 0.0)
            leader.settled = was_found or sureness >= SETTLED
        self.confirmed, leader.coasted_m = leader, 0.0
        self._probation.confirm(leader)

    def _miss(self, base_from_camera: Transform, each: TrackHypothesis) -> float:
        """Failing to see what should be in view counts against a hypothesis."""
        if each.kind is Kind.LANDMARK:
            return 1 - SEEN_IF_IN_VIEW
        camera = each.camera(base_from_camera)
        chance = SEEN_AT_PLACE if each.kind is Kind.PLACE else SEEN_IF_IN_VIEW
        return 1 - chance * self.surroundings.visibility(camera, each.filter.error_m)

    def _prior(self, gps: Geotag | None, seen: Observation) -> float:
        """A reading helps the places that it allows, and never counts against one."""
        is_near = gps and self.surroundings.allows(gps, seen.map_from_base.translation)
        return GPS_GAIN if is_near and seen.kind is Kind.PLACE else 1.0

    def _give_up(self) -> None:
        leader = self.mixture.leader
        for each in self.mixture.hypotheses:
            if each.found and leader and leader.kind is each.kind and leader.is_close(each):
                each.found, leader.found = False, not leader.is_hint
            if each.found and (why := self._doubt(each)):
                each.found = each.settled = False
                if each is leader and self.mixture.probability >= KEPT:
                    each.weight = 0.0  # it has drifted, and would only mislead the next fix
                self._why_lost = "" if self.confirmed else why
        self.mixture.prune()

    def _doubt(self, each: TrackHypothesis) -> str:
        if each is not self.mixture.leader or self.mixture.probability < KEPT:
            return self._why_carried or "the frames do not show what should be in view"
        if each.coasted_m > MAX_COASTING_M:
            return f"nothing has confirmed the pose for {MAX_COASTING_M:g} m"
        if each.filter.error_m > MAX_ERROR_M.get(each.kind, math.inf):
            return f"the pose has become uncertain by {each.filter.error_m:.0f} m"
        return ""
