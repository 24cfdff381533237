"""RViz's 2D Pose Estimate."""

from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from buildrec_ros.localization.base import BasePose
from buildrec_ros.ros.inputs.subscriptions import Gate, MatchedSubscription
from buildrec_ros.ros.messages import read_pose
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.tf import frame_name


class Hints:
    """Listens to `initialpose` only while the node is the localiser. Otherwise it seeds there."""

    def __init__(
        self, node: Node, parameters: Callable[[], Parameters], on_hint: Callable[[BasePose], None]
    ) -> None:
        self._node, self._parameters, self._on_hint = node, parameters, on_hint
        self._topic = MatchedSubscription(
            node, PoseWithCovarianceStamped, "initialpose", self._hear, Gate(is_open=True)
        )
        self.follow()

    def follow(self) -> None:
        (self._topic.follow if self._parameters().localize else self._topic.close)()

    def _hear(self, message: PoseWithCovarianceStamped) -> None:
        frame, wanted = frame_name(message.header.frame_id), self._parameters().map_frame
        pose, log = read_pose(message), self._node.get_logger()
        if frame not in ("", wanted):
            log.warning(f"a hint in '{frame}' is ignored: make '{wanted}' RViz's fixed frame")
        elif pose is None:
            log.warning("a hint is ignored, since its numbers are no pose")
        else:
            log.info("took a hint at {:.1f}, {:.1f}".format(*pose.map_from_base.translation))
            self._on_hint(pose)
