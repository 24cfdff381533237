"""The ~/relocalize action: wait for poses that agree, and seed the localizer until it has one."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from buildrec_ros.action import Relocalize
from buildrec_ros.localization.base import BasePose
from buildrec_ros.ros.messages import pose_message
from buildrec_ros.ros.outputs.seed import Seeder, SeedWithheldError
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.freeze import FROZEN
from buildrec_ros.tracking.timeline import Order

REQUESTS = QoSProfile(depth=1000)
"""For services. With the default depth of 10, the rest of a burst would get no reply."""


@dataclass
class _Request:
    """`pose` is the newest that may seed, and `seed` the last that was sent."""

    goal: ServerGoalHandle
    asked_ns: int
    deadline_s: float
    progress: Relocalize.Feedback = field(default_factory=Relocalize.Feedback)
    result: Future = field(default_factory=Future)
    landmark: str = ""
    pose: BasePose | None = None
    seed: BasePose | None = None


class Relocalization:
    """Serves one goal at a time: a new one ends the last."""

    def __init__(self, node: Node, seeder: Seeder, parameters: Callable[[], Parameters]) -> None:
        self._node, self._seeder, self._parameters = node, seeder, parameters
        self._enabled = False
        self._request: _Request | None = None
        self._newest_ns = 0
        seeder.on_amcl = self._confirm
        ActionServer(
            node,
            Relocalize,
            "~/relocalize",
            self._execute,
            goal_callback=self._judge,
            cancel_callback=self._cancel,
            goal_service_qos_profile=REQUESTS,
            result_service_qos_profile=REQUESTS,
            cancel_service_qos_profile=REQUESTS,
        )

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        self._enabled = False
        self._finish(message="the recognizer was deactivated")

    def forget(self) -> None:
        """Drop the pose found so far. The goal goes on."""
        if self._request:
            self._request.pose = None

    def keep_up(self) -> None:
        """End a goal that has timed out, and seed again if AMCL has not answered."""
        if self._request and time.monotonic() > self._request.deadline_s:
            self._finish(message=f"timed out: {self._request.progress.message}")
        elif self._request and self._request.seed:
            self._seed(self._request)

    def consider(self, step: Step) -> None:
        """Take in a frame's answer, and seed if it completes the evidence."""
        self._newest_ns = step.frame.stamp_ns
        if self._request and time.monotonic() > self._request.deadline_s:
            self.keep_up()
        if (request := self._request) is None:
            return
        if step.order is Order.JUMPED_BACK:
            request.asked_ns = min(request.asked_ns, self._now_ns())
        request.progress.frames += 1
        request.pose = None
        if reason := self._unfit(step, request):
            self._report(request, reason)
            return
        request.progress.poses += 1
        if not step.may_seed(request.asked_ns):
            self._report(request, "waiting for another pose that agrees")
            return
        request.pose = step.base
        request.landmark = next((each.landmark.id for each in step.recognition.candidates), "")
        self._seed(request)

    def _unfit(self, step: Step, request: _Request) -> str:
        if step.base is None:
            return step.recognition.reason or step.base_reason
        if step.frozen:
            return FROZEN
        if too_old := self._seeder.too_old(step.base):
            return too_old
        return "the frames are from before the goal" * (step.frame.stamp_ns < request.asked_ns)

    def _seed(self, request: _Request) -> None:
        if request.pose is None or (request.seed and not self._seeder.is_due):
            return
        if self._parameters().localize:  # there is no other localizer to seed
            self._succeed(request, request.pose, "found")
            return
        try:
            request.seed = self._seeder.send(request.pose)
        except SeedWithheldError as error:
            self._report(request, str(error))
            return
        if self._seeder.amcl_runs:
            self._report(request, "seeded, but amcl_pose has not followed: does AMCL get scans?")
        else:
            self._succeed(request, request.seed)

    def _confirm(self) -> None:
        if (request := self._request) and request.seed and self._seeder.amcl_has(request.seed):
            self._succeed(request, request.seed)

    def _succeed(self, request: _Request, seed: BasePose, how: str = "seeded") -> None:
        name, pose = request.landmark, pose_message(seed, self._parameters().map_frame)
        self._finish(success=True, message=f"{how} at {name}", landmark_id=name, pose=pose)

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
        parameters, now_ns = self._parameters(), self._now_ns()
        # A camera whose clock runs ahead stamps old frames with times that are yet to come.
        is_ahead = 0 <= self._newest_ns - now_ns <= parameters.max_seed_age_s * 1e9
        timeout_s = goal.request.timeout_s or parameters.relocalize_timeout_s
        self._request = _Request(
            goal, self._newest_ns + 1 if is_ahead else now_ns, time.monotonic() + timeout_s
        )
        self._report(self._request, "no frame has come")
        return self._request

    def _now_ns(self) -> int:
        return self._node.get_clock().now().nanoseconds

    def _report(self, request: _Request, message: str) -> None:
        request.progress.message = message
        request.goal.publish_feedback(request.progress)

    def _finish(self, **result: Any) -> None:
        if self._request:
            self._request.result.set_result(Relocalize.Result(**result))
            self._request = None
