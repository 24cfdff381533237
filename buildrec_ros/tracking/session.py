"""The run-time algorithm. The node, the commands and the evaluation all call `Session.step`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from buildrec_ros.errors import ImageError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import MAX_TILT_DEG, BasePose
from buildrec_ros.localization.localizer import Localizer, bad_image
from buildrec_ros.localization.upright import Turn
from buildrec_ros.tracking.agreement import Agreement
from buildrec_ros.tracking.belief import belief_of
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.freeze import FROZEN, FreezeDetector
from buildrec_ros.tracking.guidance import find_guided, named_by_track
from buildrec_ros.tracking.timeline import Order, Timeline
from buildrec_ros.tracking.track import Track
from buildrec_ros.tracking.tracker import Tracker
from buildrec_ros.tracking.upright_frame import Finding, UprightFrame, warm_up

SILENT = "no frames are coming"


@dataclass(frozen=True)
class SessionSettings:
    """What is known of the robot. Each field is a parameter of the node."""

    max_speed_mps: float = 2.0
    max_tilt_deg: float = MAX_TILT_DEG
    rotate_deg: int = 0

    def __post_init__(self) -> None:
        Turn(self.rotate_deg)


class Session:
    """One camera's frames as they came. It goes on from a `previous` one of the same map.

    With `fast_path`, the map is searched only where the track fails, and the track names the
    landmark. Without it, each frame is judged alone.
    """

    _timeline: Timeline
    _tracker: Tracker
    _freeze: FreezeDetector

    def __init__(
        self,
        localizer: Localizer,
        settings: SessionSettings | None = None,
        previous: Session | None = None,
        fast_path: bool = False,
    ) -> None:
        self.localizer, self.fast_path = localizer, fast_path
        self.settings = settings or SessionSettings()
        self._freeze = FreezeDetector()
        self.forget()
        if fast_path:
            warm_up()
        if previous and previous._tracker.go_on_in(localizer):
            self._timeline, self._tracker = previous._timeline, previous._tracker
            self._freeze = previous._freeze

    def step(self, frame: Frame) -> Step:
        # Start afresh if the clock has jumped back, as when a bag loops. Ignore a late frame.
        order = self._place(frame)
        if order is Order.LATE:
            return replace(self.judge(frame), order=order, track=self._tracker.track())

        # Carry the hypotheses on by odometry.
        tracker = self._tracker
        try:
            upright = self._upright(frame)
        except ImageError as error:
            track = self.coast(frame.stamp_ns, frame.odometry, str(error))
            return replace(_unreadable(frame, error), order=order, track=track)
        tracker.predict(frame.stamp_ns, frame.odometry)

        # Look where they say, or search the map.
        frozen = self._freeze.repeats(upright.image)
        finding = (
            find_guided(upright, tracker, frozen) if self.fast_path else Finding(upright.search())
        )

        # Weigh and correct them. A frozen or covered camera is no evidence.
        if fault := FROZEN if frozen else not finding.guided and upright.fault:
            tracker.see_nothing(fault)
        else:
            tracker.update(upright, finding)

        # The rest are views of the tracker.
        result = named_by_track(finding.result, tracker) if self.fast_path else finding.result
        step = replace(
            upright.step(result),
            order=order,
            frozen=frozen,
            track=tracker.track(),
            belief=belief_of(result, tracker.mixture, self.localizer.threshold),
            agrees_since_ns=self._agreement.since_ns(tracker),
        )
        return replace(step, recognition=replace(step.recognition, time_ms=upright.watch.total_ms))

    def judge(self, frame: Frame) -> Step:
        """The answer without memory, which leaves the session as it is."""
        try:
            upright = self._upright(frame)
        except ImageError as error:
            return _unreadable(frame, error)
        return upright.step(upright.search())

    def coast(self, stamp_ns: int, odometry: Transform | None, reason: str = SILENT) -> Track:
        """Carry the track on while no frames come. One with an earlier stamp may still follow."""
        self._tracker.predict(stamp_ns, odometry)
        self._tracker.see_nothing(reason)
        return self._tracker.track()

    def hint(self, pose: BasePose) -> None:
        """Make the views round a pose on the ground likelier, until frames confirm or refute it."""
        self._tracker.hint(pose)

    def forget(self) -> None:
        """Drop all that earlier frames have shown."""
        self._timeline, self._tracker = Timeline(), Tracker(self.localizer)
        self._agreement = Agreement(self.settings.max_speed_mps)

    def _place(self, frame: Frame) -> Order:
        order = self._timeline.place(frame.stamp_ns, frame.sequence)
        if order in (Order.JUMPED_BACK, Order.NEW_SEQUENCE):
            self.forget()
            self._freeze = FreezeDetector()
            self._timeline.place(frame.stamp_ns, frame.sequence)
        return order

    def _upright(self, frame: Frame) -> UprightFrame:
        return UprightFrame(
            frame, self.localizer, self.settings.rotate_deg, self.settings.max_tilt_deg
        )


def _unreadable(frame: Frame, error: ImageError) -> Step:
    result = bad_image(error)
    return Step(frame, result, base_reason=result.pose_reason)
