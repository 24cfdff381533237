"""The ~/relocalize action: wait for poses that agree, then seed the localizer once."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.task import Future

from buildrec_ros.action import Relocalize
from buildrec_ros.geometry.transform import base_pose
from buildrec_ros.localization.base import BasePose
from buildrec_ros.ros.inputs.transforms import Transforms
from buildrec_ros.ros.messages import pose_message
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.ros.seed import as_seed
from buildrec_ros.sources.tf import TransformError
from buildrec_ros.tracking.agreement import agree
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.freeze import FROZEN


@dataclass
class _Request:
    goal: ServerGoalHandle
    deadline_s: float
    progress: Relocalize.Feedback
    result: Future = field(default_factory=Future)


class Relocalization:
    """Serves one goal at a time: a new one ends the last. `on_start` is called for each."""

    def __init__(
        self,
        node: Node,
        tf: Transforms,
        parameters: Callable[[], Parameters],
        on_start: Callable[[], None],
    ) -> None:
        self._node, self._tf, self._parameters, self._on_start = node, tf, parameters, on_start
        self._enabled = False
        self._request: _Request | None = None
        # Volatile: a localizer that restarts must never be handed an old seed.
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        ActionServer(
            node,
            Relocalize,
            "~/relocalize",
            self._execute,
            goal_callback=self._judge,
            cancel_callback=self._cancel,
        )

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False
        self._finish(message="the recognizer was deactivated")

    def check_timeout(self) -> None:
        if self._request and time.monotonic() > self._request.deadline_s:
            self._finish(message=f"timed out: {self._request.progress.message}")

    def consider(self, step: Step) -> None:
        """Take in a frame's answer, and seed if it completes the evidence."""
        self.check_timeout()
        request, pose = self._request, step.base
        if request is None:
            return
        request.progress.frames += 1
        time_ns = step.frame.stamp_ns
        age_s = (self._node.get_clock().now().nanoseconds - time_ns) / 1e9
        if step.frozen:
            self._report(request, FROZEN)
        elif pose is None:
            self._report(request, step.recognition.reason or step.base_reason)
        elif abs(age_s) > self._parameters().max_seed_age_s:
            self._report(
                request,
                f"the frame's stamp is {age_s:.1f} s from the node's clock: "
                "check use_sim_time and the camera's clock",
            )
        else:
            request.progress.poses += 1
            if step.agrees_since_ns is None:
                self._report(request, "waiting for another pose that agrees")
            elif not self._seeds.get_subscription_count():
                self._report(request, f"nothing subscribes to {self._seeds.topic_name}")
            else:
                seed = self._seed(pose)
                self._seeds.publish(seed)
                name = step.recognition.candidates[0].landmark.id
                self._finish(success=True, message=f"seeded at {name}", landmark_id=name, pose=seed)

    def _seed(self, fix: BasePose) -> PoseWithCovarianceStamped:
        """The fix, carried on by the odometry since its frame if a robot could have moved so.

        AMCL means to do that itself, but asks TF for the very present, which it rarely has yet.
        """
        parameters, now_ns = self._parameters(), self._node.get_clock().now().nanoseconds
        with suppress(TransformError):
            motion, time_ns = self._tf.current().odometry(
                parameters.base_frame, parameters.map_frame, fix.stamp_ns, now_ns
            )
            carried = BasePose(
                time_ns, *base_pose(fix.map_from_base, fix.covariance, motion.inverse())
            )
            if agree(fix, carried, parameters.max_speed_mps):
                fix = carried
        return pose_message(as_seed(fix), parameters.map_frame)

    def _judge(self, goal: Relocalize.Goal) -> GoalResponse:
        if self._enabled and goal.timeout_s >= 0:
            return GoalResponse.ACCEPT
        self._node.get_logger().warning(
            "relocalize needs an active node and a timeout of 0 or more"
        )
        return GoalResponse.REJECT

    def _cancel(self, goal: ServerGoalHandle) -> CancelResponse:
        if self._request and self._request.goal is goal:
            self._finish(message="cancelled")
        return CancelResponse.ACCEPT

    async def _execute(self, goal: ServerGoalHandle) -> Relocalize.Result:
        result = Relocalize.Result(message="ended before it began")
        if self._enabled and not goal.is_cancel_requested:
            result = await self._start(goal).result
        if result.success:
            goal.succeed()
        elif goal.is_cancel_requested:
            goal.canceled()
        else:
            goal.abort()
        self._node.get_logger().info(f"relocalize: {result.message}")
        return result

    def _start(self, goal: ServerGoalHandle) -> _Request:
        self._finish(message="a newer goal took over")
        self._on_start()
        timeout_s = goal.request.timeout_s or self._parameters().relocalize_timeout_s
        self._request = _Request(goal, time.monotonic() + timeout_s, Relocalize.Feedback())
        self._report(self._request, "no frame has come")
        return self._request

    def _report(self, request: _Request, message: str) -> None:
        request.progress.message = message
        request.goal.publish_feedback(request.progress)

    def _finish(self, **result: Any) -> None:
        if self._request:
            self._request.result.set_result(Relocalize.Result(**result))
            self._request = None
