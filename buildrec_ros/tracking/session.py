"""The run-time algorithm. The node, the commands and the evaluation all call `Session.step`."""

from dataclasses import dataclass, replace

from buildrec_ros.errors import ImageError
from buildrec_ros.features.image import check_image
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.localization.base import MAX_TILT_DEG, BasePose, locate_base
from buildrec_ros.localization.localizer import Localizer, bad_image
from buildrec_ros.localization.result import Status
from buildrec_ros.localization.upright import Turn
from buildrec_ros.tracking.agreement import Agreement
from buildrec_ros.tracking.belief import BeliefFilter
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.freeze import FreezeDetector
from buildrec_ros.tracking.timeline import Order, Timeline


@dataclass(frozen=True)
class SessionSettings:
    """What is known of the robot. Each field is a parameter of the node."""

    max_speed_mps: float = 2.0
    max_tilt_deg: float = MAX_TILT_DEG
    rotate_deg: int = 0

    def __post_init__(self) -> None:
        Turn(self.rotate_deg)


class Session:
    """One camera's frames, in the order in which they came."""

    def __init__(self, localizer: Localizer, settings: SessionSettings | None = None) -> None:
        self.localizer = localizer
        self.settings = settings or SessionSettings()
        self._freeze = FreezeDetector()
        self.forget()

    def step(self, frame: Frame) -> Step:
        # Start afresh if the clock has jumped back, as when a bag loops.
        order = self._timeline.place(frame.stamp_ns)
        if order is Order.JUMPED_BACK:
            self.forget()
            self._freeze = FreezeDetector()
            self._timeline.place(frame.stamp_ns)

        # Find the landmark and the pose in this frame alone.
        step = replace(self.judge(frame), order=order)
        if order is Order.LATE:
            return replace(step, belief=self._belief.belief)

        # A frozen camera's frame is no news.
        if step.image is not None and self._freeze.repeats(step.image):
            step = replace(step, frozen=True)

        # Weigh them against the frames before it.
        belief = self._belief.update(step.recognition, step.image, frame.stamp_ns)
        return replace(step, belief=belief, agrees_since_ns=self._confirm(step))

    def forget(self) -> None:
        """Drop all that earlier frames have shown."""
        self._timeline = Timeline()
        self._belief = BeliefFilter(self.localizer.threshold)
        self._agreement = Agreement(self.settings.max_speed_mps)

    def judge(self, frame: Frame) -> Step:
        """The answer without memory, which leaves the session as it is."""
        try:
            image = frame.load()
            check_image(image)
        except ImageError as error:
            result = bad_image(error)
            return Step(frame, result, base_reason=result.pose_reason)
        turn = self._turn(frame)
        image = turn.image(image)
        result = turn.undo(self.localizer.recognize(image, turn.camera(frame.camera)))
        wanted = result.status in (Status.RECOGNIZED, Status.AMBIGUOUS)
        if wanted and frame.camera_reason and self.localizer.settings.estimate_pose:
            result = replace(result, pose_reason=frame.camera_reason)
        if not (result.pose and frame.base_from_camera):
            reason = frame.mounting_reason if result.pose else result.pose_reason
            return Step(frame, result, image, base_reason=reason)
        try:
            base = locate_base(
                result.pose, frame.base_from_camera, frame.stamp_ns, self.settings.max_tilt_deg
            )
        except NoPoseError as error:
            return Step(frame, result, image, base_reason=str(error))
        return Step(frame, result, image, base)

    def _turn(self, frame: Frame) -> Turn:
        """Upright, unless the database's own views lie as this camera does."""
        if self.settings.rotate_deg:
            return Turn(self.settings.rotate_deg)
        turn = Turn.upright(frame.base_from_camera)
        if turn.degrees and turn == Turn.upright(self.localizer.database.views[0].map_from_camera):
            return Turn()
        return turn

    def _confirm(self, step: Step) -> int | None:
        pose, base = step.recognition.pose, step.base
        if pose and not step.frame.base_from_camera:  # a camera on no robot is its own base
            base = BasePose(step.frame.stamp_ns, pose.map_from_camera, pose.covariance)
        earlier = self._agreement.add(base) if base and not step.frozen else None
        return earlier.stamp_ns if earlier else None
