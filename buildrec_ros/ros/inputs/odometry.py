"""The base's pose by odometry, from TF or else from `odom`."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.inputs.subscriptions import deferred
from buildrec_ros.ros.inputs.transforms import POLL_S, Transforms
from buildrec_ros.ros.internals import take_waiting
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.tf import TransformError, TransformTree, frame_name

# How far odometry may be behind a frame: to go on at once, to be extrapolated, to be waited for.
PROMPT_NS, MAX_EXTRAPOLATION_NS, MAX_LAG_NS = 50_000_000, 200_000_000, 1_000_000_000
VELOCITY_SPAN_NS = 100_000_000


@dataclass(frozen=True)
class Trail:
    """The last seconds of `body` in the odometry's `frame`, up to `newest_ns`."""

    tree: TransformTree
    frame: str
    newest_ns: int
    body: str
    body_from_base: Transform

    def at(self, time_ns: int) -> Transform:
        """`odom_from_base`, or TransformError."""
        lag_ns = time_ns - self.newest_ns
        if lag_ns > MAX_EXTRAPOLATION_NS:
            raise TransformError(
                f"odometry has stopped or is late: it ends {lag_ns / 1e9:.1f} s early"
            )
        pose = self.tree.lookup(self.frame, self.body, min(time_ns, self.newest_ns))
        if lag_ns > 0:
            with suppress(TransformError):
                before = self.tree.lookup(self.frame, self.body, self.newest_ns - VELOCITY_SPAN_NS)
                pose = pose @ Transform.identity().interpolate(
                    before.inverse() @ pose, lag_ns / VELOCITY_SPAN_NS
                )
        return pose @ self.body_from_base


class OdometryInput:
    """`fault` says why the last call of `at` gave None."""

    def __init__(self, node: Node, tf: Transforms, parameters: Callable[[], Parameters]) -> None:
        self._tf, self._parameters = tf, parameters
        qos = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._topic = deferred(node, Odometry, "odom", qos)
        self._tree, self._body = TransformTree(), ""
        self.fault = ""

    def trail(self) -> Trail:
        """All that has come so far. Raises TransformError if that is nothing."""
        base, map_frame = self._parameters().base_frame, self._parameters().map_frame
        tf, offset = self._tf.current(), Transform.identity()
        if found := tf.odometry(base, map_frame):
            return Trail(tf, *found, base, offset)
        for message in take_waiting(self._topic):
            self._body, pose = frame_name(message.child_frame_id) or base, message.pose.pose
            self._tree.add_pose(message.header, self._body, pose.position, pose.orientation)
        if not (found := self._tree.odometry(self._body, map_frame)):
            raise TransformError(
                f"there is no usable odometry of '{base}' in TF or on {self._topic.topic_name}"
            )
        with suppress(TransformError):  # the body stands in for a base that TF lacks
            offset = tf.lookup(self._body, base)
        return Trail(self._tree, *found, self._body, offset)

    def at(self, time_ns: int, wait: bool = False) -> Transform | None:
        """`odom_from_base`. With `wait`, odometry that runs late gets time to catch up."""
        try:
            trail, started = self.trail(), time.monotonic_ns()
            lag_ns = time_ns - trail.newest_ns
            while (
                wait
                and PROMPT_NS < time_ns - trail.newest_ns <= MAX_LAG_NS
                and time.monotonic_ns() - started < lag_ns + PROMPT_NS
            ):
                time.sleep(POLL_S)
                trail = self.trail()
            pose, self.fault = trail.at(time_ns), ""
        except TransformError as error:
            pose, self.fault = None, str(error)
        return pose

    def forget_after(self, time_ns: int) -> None:
        self._tf.forget_after(time_ns)
        self._tree.forget_after(time_ns)
