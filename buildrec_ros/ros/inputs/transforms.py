"""What the node takes from TF: where the camera is on the robot, and how the robot has moved."""

import time
from contextlib import suppress
from importlib.util import find_spec

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.inputs.subscriptions import Gate
from buildrec_ros.ros.internals import take_waiting
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import TransformError, TransformTree

TF_DEPTH = 300
TF_WAIT_S = 0.1


class _Feed:
    """`tf_static` and `tf` under one prefix. The latter waits in DDS until it is needed."""

    def __init__(self, node: Node, prefix: str) -> None:
        from tf2_msgs.msg import TFMessage

        self._node = node
        self.tree = TransformTree()
        latched = QoSProfile(depth=TF_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static = node.create_subscription(
            TFMessage, f"{prefix}tf_static", lambda message: self.tree.add(message, True), latched
        )
        self._moving = node.create_subscription(
            TFMessage, f"{prefix}tf", lambda _: None, TF_DEPTH, callback_group=Gate(is_open=False)
        )

    @property
    def is_published(self) -> bool:
        return any(
            self._node.count_publishers(each.topic_name) for each in (self._static, self._moving)
        )

    def catch_up(self) -> TransformTree:
        for message in take_waiting(self._moving):
            self.tree.add(message)
        return self.tree


class Transforms:
    """Nav2 gives a robot in a namespace a TF of its own. Where there is none, the global one holds.

    Without tf2_msgs, each lookup raises TransformError.
    """

    def __init__(self, node: Node) -> None:
        prefixes = ["/"] if node.get_namespace() == "/" else ["", "/"]
        # Every ROS distribution has tf2_msgs, but the ROS wheels do not.
        self._feeds = [_Feed(node, prefix) for prefix in prefixes if find_spec("tf2_msgs")]

    def mounting(self, base_frame: str, image: Header) -> Transform:
        """`base_from_camera` when the image was taken."""
        feed = self._feed()
        if not image.frame_id:
            raise TransformError("the image's header names no frame")
        frames, time_ns = (base_frame, image.frame_id), stamp_ns(image.stamp)
        with suppress(TransformError):
            return feed.tree.lookup(*frames, time_ns)
        deadline = time.monotonic() + TF_WAIT_S
        while True:
            feed.catch_up().lookup(*frames)  # raises for frames that no wait would connect
            try:
                return feed.tree.lookup(*frames, time_ns)
            except TransformError:  # a joint's state may come a little after the image
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.002)

    def current(self) -> TransformTree:
        """The tree with all that has come so far."""
        return self._feed().catch_up()

    def forget_motion(self) -> None:
        for feed in self._feeds:
            feed.tree.forget_motion()

    def _feed(self) -> _Feed:
        if not self._feeds:
            raise TransformError("TF cannot be read, because tf2_msgs is not installed")
        return self._feeds[0] if self._feeds[0].is_published else self._feeds[-1]
