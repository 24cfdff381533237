"""The recognizer node. See docs/node.md.

Its callbacks run on one thread. While a frame is being answered, DDS keeps only the newest of
those that arrive, so there is no queue and no lock. Only map to odom and a load have threads.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from buildrec_ros.arrays import Image
from buildrec_ros.errors import BuildrecError
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.result import Status
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.background import Background
from buildrec_ros.ros.inputs.camera import CameraInput, image_topics
from buildrec_ros.ros.inputs.hints import Hints
from buildrec_ros.ros.inputs.sensors import Sensors
from buildrec_ros.ros.internals import SturdyLifecycleNode
from buildrec_ros.ros.messages import pose_message, result_message
from buildrec_ros.ros.outputs.auto_seed import AutoSeed
from buildrec_ros.ros.outputs.diagnostics import Diagnostics
from buildrec_ros.ros.outputs.display import Display
from buildrec_ros.ros.outputs.localization import Localization
from buildrec_ros.ros.outputs.seed import Seeder
from buildrec_ros.ros.parameters import Parameters, declare_parameters
from buildrec_ros.ros.pipeline import Pipeline, open_recognizer
from buildrec_ros.ros.relocalization import REQUESTS, Relocalization
from buildrec_ros.sources.calibration import is_rectified
from buildrec_ros.sources.frames import decode_frame
from buildrec_ros.srv import LoadDatabase, Recognize
from buildrec_ros.tracking.timeline import MAX_LATENESS_NS, Order
from buildrec_ros.wording import counted

UPKEEP_PERIOD_S = 0.2
DIAGNOSTICS_PERIOD_S = 1.0
NOT_CONFIGURED = "the recognizer is not configured"


class RecognizerNode(SturdyLifecycleNode):
    """Configuring opens the database, and activating subscribes to the camera.

    Publishers and services last as long as the node, so no transition can duplicate one.
    """

    def __init__(self, overrides: Sequence[Parameter] = ()) -> None:
        super().__init__("recognizer", parameter_overrides=list(overrides))
        self._values = declare_parameters(self)
        self.add_on_set_parameters_callback(self._change_parameters)
        self._pipeline: Pipeline | None = None
        self._camera: CameraInput | None = None
        self._loaded: Recognizer | None = None
        self._background = Background(self)

        self._sensors = Sensors(self, lambda: self._values)
        self._results = self.create_publisher(RecognizedBuilding, "landmark", 10)
        self._poses = self.create_publisher(PoseWithCovarianceStamped, "landmark_pose", 10)
        self._display = Display(self)
        self._diagnostics = Diagnostics(self)
        self._seeder = Seeder(self, self._sensors.odometry, lambda: self._values)
        self._relocalization = Relocalization(self, self._seeder, lambda: self._values)
        self._auto_seed = AutoSeed(self, self._seeder)
        self._localization = Localization(self, self._sensors, lambda: self._values)
        self._hints = Hints(self, lambda: self._values, self._hint)
        self._answered_ns = 0
        waiting = ReentrantCallbackGroup()  # a load that is awaited holds up no other callback
        for kind, name, serve in (
            (Recognize, "~/recognize", self._recognize),
            (LoadDatabase, "~/load_database", self._load_database),
            (Trigger, "~/reset", self._reset),
        ):
            self.create_service(kind, name, serve, qos_profile=REQUESTS, callback_group=waiting)

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(UPKEEP_PERIOD_S, self._keep_up, clock=steady)
        self.create_timer(
            DIAGNOSTICS_PERIOD_S,
            lambda: self._diagnostics.publish(self._values, self._camera, self._localization),
            clock=steady,
        )

    def autostart(self) -> None:
        """Become active unless a manager is to do it. Raises BuildrecError if that fails."""
        if self._values.autostart:
            self._use(self._new_pipeline(self._values))
            self.trigger_configure()
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._use(self._new_pipeline(self._values))
        except BuildrecError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._forget("no frame has come")
        self._diagnostics.restart()
        self._relocalization.enable()
        self._camera = CameraInput(self, lambda: self._values, self._process)
        topics = " and ".join(topic.topic for topic in self._camera.image_topics)
        self.get_logger().info(f"active, listening to {topics}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self._camera:
            self._camera.close()
        self._camera = None
        self._relocalization.disable()
        self._localization.lose("the node is not active")
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._pipeline = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    on_error = on_shutdown

    def destroy_node(self) -> None:
        self._localization.close()
        super().destroy_node()

    def _process(self, header: Header, load: Callable[[], Image]) -> None:
        assert self._pipeline and self._camera
        started, pipeline = time.perf_counter(), self._pipeline
        frame = pipeline.with_sensors(pipeline.frame(header, load, self._camera.info))
        step, fault = pipeline.answer(frame, pipeline.session.step)
        if step.order is Order.LATE:
            self._camera.counts.late += 1
            return
        if step.order is Order.JUMPED_BACK:
            self.get_logger().info("time jumped back: starting afresh", throttle_duration_sec=5)
            self._sensors.odometry.forget_after(frame.stamp_ns)

        map_frame = pipeline.database.map_frame.frame_id
        self._localization.publish(step.track, frame.stamp_ns)
        self._answered_ns = self.get_clock().now().nanoseconds
        self._results.publish(result_message(step, map_frame))
        if step.measurement:
            self._poses.publish(pose_message(step.measurement, map_frame))
        self._relocalization.consider(step)
        if self._values.auto_seed:
            self._auto_seed.consider(step)
        self._diagnostics.record(step, fault, time.perf_counter() - started)
        self._display.show_answer(step, pipeline.database)

    def _keep_up(self) -> None:
        self._sensors.tf.current()  # before its queue fills
        self._seeder.follow()
        self._hints.follow()
        self._relocalization.keep_up()
        if self._camera and self._pipeline:
            self._camera.follow()
            self._localization.keep_up()
            self._display.show_landmarks(self._pipeline.database)
            if self._camera.silent_s > self._values.camera_timeout_s:
                self._coast(self._pipeline)

    def _coast(self, pipeline: Pipeline) -> None:
        """With the camera silent, odometry alone carries the track, until it is lost."""
        now_ns = self.get_clock().now().nanoseconds
        if now_ns < self._answered_ns - MAX_LATENESS_NS:
            self._answered_ns = now_ns
            self._forget("the clock has jumped back")
            self._sensors.odometry.forget_after(now_ns)
        elif self._localization.track.pose and now_ns > self._answered_ns + MAX_LATENESS_NS:
            self._localization.publish(pipeline.coast(now_ns), now_ns)

    def _hint(self, pose: BasePose) -> None:
        if self._pipeline:
            self._pipeline.session.hint(pose)

    def _forget(self, reason: str) -> None:
        if self._pipeline:
            self._pipeline.session.forget()
        self._relocalization.forget()
        self._localization.lose(reason)

    def _new_pipeline(self, values: Parameters, reopen: bool = False) -> Pipeline:
        topics = [self.resolve_topic_name(topic) for _, topic in image_topics(self).values()]
        old = self._pipeline
        recognizer = self._loaded or (
            old.recognizer if old and not reopen else open_recognizer(values)
        )
        session = old.session if old and _same_robot(values, self._values) else None
        return Pipeline(values, self._sensors, any(map(is_rectified, topics)), recognizer, session)

    def _use(self, pipeline: Pipeline) -> None:
        before, self._pipeline, database = self._pipeline, pipeline, pipeline.database
        self._relocalization.forget()
        if before is None or before.database is not database:
            self._display.forget_landmarks()
            self.get_logger().info(self._describe(pipeline))

    def _describe(self, pipeline: Pipeline) -> str:
        database = pipeline.database
        return (
            f"loaded {counted(len(database.landmarks), 'landmark')} "
            f"in {counted(len(database.views), 'view')} "
            f"from {database.path} (method {database.method})"
        )

    def _change_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        """Apply them all at once, or leave everything as it is."""
        reopen = any(each.name == "database" for each in changes)
        try:
            values: Parameters = self._values.updated(changes)
            pipeline = self._pipeline and self._new_pipeline(values, reopen)
        except BuildrecError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._values = values
        if pipeline:
            self._use(pipeline)
        return SetParametersResult(successful=True)

    def _recognize(
        self, request: Recognize.Request, response: Recognize.Response
    ) -> Recognize.Response:
        image = request.compressed_image if len(request.compressed_image.data) else request.image
        if (pipeline := self._pipeline) is None:
            response.result = RecognizedBuilding(
                header=image.header,
                status=Status.UNKNOWN.value,
                reason=NOT_CONFIGURED,
                unknown_probability=1.0,
            )
            return response
        own_info = request.camera_info != CameraInfo()
        info = request.camera_info if own_info else self._camera and self._camera.info
        frame = pipeline.frame(image.header, partial(decode_frame, image), info, own_info)
        step, _ = pipeline.answer(frame, pipeline.session.judge)
        response.result = result_message(step, pipeline.database.map_frame.frame_id)
        return response

    async def _load_database(
        self, request: LoadDatabase.Request, _: LoadDatabase.Response
    ) -> LoadDatabase.Response:
        if self._pipeline is None:
            return LoadDatabase.Response(success=False, message=NOT_CONFIGURED)
        values = replace(self._values, database=request.path or self._values.database)
        try:
            self._loaded = await self._background.run(lambda: open_recognizer(values))
        except BuildrecError as error:
            return LoadDatabase.Response(success=False, message=str(error))
        outcome = self.set_parameters_atomically([Parameter("database", value=values.database)])
        self._loaded = None
        message = outcome.reason or (self._describe(self._pipeline) if self._pipeline else "")
        return LoadDatabase.Response(success=outcome.successful, message=message)

    def _reset(self, *_: Any) -> Trigger.Response:
        self._forget("the node was reset")
        return Trigger.Response(success=True, message="the belief and the track are cleared")


def _same_robot(new: Parameters, old: Parameters) -> bool:
    """Whether a track made under the old parameters holds under the new."""
    names = "map_frame", "base_frame", "camera_mounting"
    return all(getattr(new, name) == getattr(old, name) for name in names)
