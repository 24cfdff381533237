"""Map to odom, from a thread of its own, so that no frame and no load holds it up."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.inputs.subscriptions import deferred
from buildrec_ros.ros.internals import take_waiting
from buildrec_ros.ros.messages import to_stamp
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.frames import stamp_ns

RATE_HZ = 40
REMEMBERED_S = 100


class Broadcaster:
    """Repeats the last transform, stamped `transform_tolerance_s` ahead as AMCL's is."""

    def __init__(self, node: Node, parameters: Callable[[], Parameters]) -> None:
        self._node, self._parameters = node, parameters
        self._current: tuple[Publisher, TransformStamped] | None = None
        self._sent: deque[tuple[int, float]] = deque(maxlen=RATE_HZ * REMEMBERED_S)
        # The node's own simulated clock stands still while a callback runs.
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._clock = deferred(node, Clock, "/clock", newest)
        self._simulated_ns = 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, publisher: Publisher, odom_frame: str, map_from_odom: Transform) -> None:
        link = TransformStamped(child_frame_id=odom_frame)
        link.header.frame_id = self._parameters().map_frame
        p, q = link.transform.translation, link.transform.rotation
        p.x, p.y, p.z = map_from_odom.translation.tolist()
        q.x, q.y, q.z, q.w = map_from_odom.quaternion.tolist()
        self._current = publisher, link

    def stop(self) -> None:
        self._current = None

    def has_sent(self, message: Any) -> bool:
        """Whether this TFMessage is one of ours."""
        links = message.transforms
        is_alike = len(links) == 1 and links[0].header.frame_id == self._parameters().map_frame
        return is_alike and _mark(links[0]) in self._sent

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.wait(1 / RATE_HZ):
            if (current := self._current) and self._parameters().localize:
                now_ns = self._now_ns()
                until_ns = now_ns + round(self._parameters().transform_tolerance_s * 1e9)
                # After a pause, tf2 would interpolate the present from the transform before it.
                if not (self._sent and now_ns <= self._sent[0][0] <= until_ns):
                    self._publish(*current, now_ns)
                self._publish(*current, until_ns)

    def _publish(self, publisher: Any, link: TransformStamped, time_ns: int) -> None:
        link.header.stamp = to_stamp(time_ns)
        self._sent.appendleft(_mark(link))
        publisher.publish(publisher.msg_type(transforms=[link]))

    def _now_ns(self) -> int:
        clock = self._node.get_clock()
        if not self._node.get_parameter("use_sim_time").value:
            return clock.now().nanoseconds
        for message in take_waiting(self._clock):
            self._simulated_ns = stamp_ns(message.clock)
        return self._simulated_ns or clock.now().nanoseconds


def _mark(link: TransformStamped) -> tuple[int, float]:
    return stamp_ns(link.header.stamp), link.transform.translation.x
