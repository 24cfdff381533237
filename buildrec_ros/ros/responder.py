"""What the node does with each frame, and between frames."""

import time
from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from std_msgs.msg import Header

from buildrec_ros.arrays import Image
from buildrec_ros.localization.base import BasePose
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.ros.inputs.camera import CameraInput
from buildrec_ros.ros.inputs.hints import Hints
from buildrec_ros.ros.inputs.sensors import Sensors
from buildrec_ros.ros.messages import pose_message, result_message
from buildrec_ros.ros.outputs.auto_seed import AutoSeed
from buildrec_ros.ros.outputs.diagnostics import Diagnostics
from buildrec_ros.ros.outputs.display import Display
from buildrec_ros.ros.outputs.localization import Localization
from buildrec_ros.ros.outputs.seed import Seeder
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.ros.pipeline import Pipeline
from buildrec_ros.ros.relocalization import Relocalization
from buildrec_ros.tracking.timeline import MAX_LATENESS_NS, Order

UPKEEP_PERIOD_S = 0.2
DIAGNOSTICS_PERIOD_S = 1.0


class Responder:
    """It has a `pipeline` while the node is configured, and a `camera` while it is active."""

    def __init__(self, node: Node, parameters: Callable[[], Parameters]) -> None:
        self._node, self._parameters = node, parameters
        self.pipeline: Pipeline | None = None
        self.camera: CameraInput | None = None
        self.sensors = Sensors(node, self._parameters)
        self._results = node.create_publisher(RecognizedBuilding, "landmark", 10)
        self._poses = node.create_publisher(PoseWithCovarianceStamped, "landmark_pose", 10)
        self._display = Display(node)
        self._diagnostics = Diagnostics(node)
        self._seeder = Seeder(node, self.sensors.odometry, self._parameters)
        self._relocalization = Relocalization(node, self._seeder, self._parameters)
        self._auto_seed = AutoSeed(node, self._seeder)
        self._localization = Localization(node, self.sensors, self._parameters)
        self._hints = Hints(node, self._parameters, self._hint)
        self._answered_ns = 0

        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        node.create_timer(UPKEEP_PERIOD_S, self._keep_up, clock=steady)
        node.create_timer(
            DIAGNOSTICS_PERIOD_S,
            lambda: self._diagnostics.publish(self._parameters(), self.camera, self._localization),
            clock=steady,
        )

    def use(self, pipeline: Pipeline) -> None:
        before, self.pipeline, database = self.pipeline, pipeline, pipeline.database
        self._relocalization.forget()
        if before is None or before.database is not database:
            self._display.forget_landmarks()
            self._node.get_logger().info(pipeline.description)

    def activate(self) -> None:
        self.forget("no frame has come")
        self._diagnostics.restart()
        self._relocalization.enable()
        self.camera = CameraInput(self._node, self._parameters, self._process)
        topics = " and ".join(topic.topic for topic in self.camera.image_topics)
        self._node.get_logger().info(f"active, listening to {topics}")

    def deactivate(self) -> None:
        if self.camera:
            self.camera.close()
        self.camera = None
        self._relocalization.disable()
        self._localization.lose("the node is not active")

    def close(self) -> None:
        self._localization.close()

    def _process(self, header: Header, load: Callable[[], Image]) -> None:
        assert self.pipeline and self.camera
        started, pipeline = time.perf_counter(), self.pipeline
        frame = pipeline.with_sensors(pipeline.frame(header, load, self.camera.info))
        step, fault = pipeline.answer(frame, pipeline.session.step)
        if step.order is Order.LATE:
            self.camera.counts.late += 1
            return
        if step.order is Order.JUMPED_BACK:
            self._node.get_logger().info(
                "time jumped back: starting afresh", throttle_duration_sec=5
            )
            self.sensors.odometry.forget_after(frame.stamp_ns)

        map_frame = pipeline.database.map_frame.frame_id
        self._localization.publish(step.track, frame.stamp_ns)
        self._answered_ns = self._node.get_clock().now().nanoseconds
        self._results.publish(result_message(step, map_frame))
        if step.measurement:
            self._poses.publish(pose_message(step.measurement, map_frame))
        self._relocalization.consider(step)
        if self._parameters().auto_seed:
            self._auto_seed.consider(step)
        self._diagnostics.record(step, fault, time.perf_counter() - started)
        self._display.show_answer(step, pipeline.database)

    def _keep_up(self) -> None:
        self.sensors.tf.current()  # before its queue fills
        self._seeder.follow()
        self._hints.follow()
        self._relocalization.keep_up()
        if self.camera and self.pipeline:
            self.camera.follow()
            self._localization.keep_up()
            self._display.show_landmarks(self.pipeline.database)
            if self.camera.silent_s > self._parameters().camera_timeout_s:
                self._coast(self.pipeline)

    def _coast(self, pipeline: Pipeline) -> None:
        """With the camera silent, odometry alone carries the track, until it is lost."""
        now_ns = self._node.get_clock().now().nanoseconds
        if now_ns < self._answered_ns - MAX_LATENESS_NS:
            self._answered_ns = now_ns
            self.forget("the clock has jumped back")
            self.sensors.odometry.forget_after(now_ns)
        elif self._localization.track.pose and now_ns > self._answered_ns + MAX_LATENESS_NS:
            self._localization.publish(pipeline.coast(now_ns), now_ns)

    def _hint(self, pose: BasePose) -> None:
        if self.pipeline:
            self.pipeline.session.hint(pose)

    def forget(self, reason: str) -> None:
        if self.pipeline:
            self.pipeline.session.forget()
        self._relocalization.forget()
        self._localization.lose(reason)
