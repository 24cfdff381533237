"""TF, which waits in DDS until it is needed."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.inputs.subscriptions import deferred
from buildrec_ros.ros.internals import take_waiting
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import TransformError, TransformTree

TF_DEPTH = 2000  # a busy robot's messages during the slowest frame
TF_WAIT_S = 0.1
POLL_S = 0.002
NO_TF = "tf2_msgs is not installed"


class _Feed:
    """`tf_static` and `tf` under one prefix."""

    def __init__(self, node: Node, prefix: str) -> None:
        from tf2_msgs.msg import TFMessage

        self.tree = TransformTree()
        self.publisher: Publisher | None = None
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.static = deferred(node, TFMessage, f"{prefix}tf_static", latched)
        self.moving = deferred(node, TFMessage, f"{prefix}tf", QoSProfile(depth=TF_DEPTH))


class Transforms:
    """Nav2 gives a robot in a namespace a TF of its own. Where there is none, the global one holds.

    Messages for which `is_own` holds are left out of the tree.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self.is_own: Callable[[Any], bool] = lambda message: False
        prefixes = ["/"] if node.get_namespace() == "/" else ["", "/"]
        # Every ROS distribution has tf2_msgs, but the ROS wheels do not.
        self._feeds = [_Feed(node, prefix) for prefix in prefixes if find_spec("tf2_msgs")]

    def current(self) -> TransformTree:
        """The tree with all that has come so far."""
        if not self._feeds:
            return TransformTree()
        feed = self._feed()
        for message in take_waiting(feed.static):
            feed.tree.add(message, static=True)
        for message in take_waiting(feed.moving):
            if not self.is_own(message):
                feed.tree.add(message)
        return feed.tree

    def mounting(self, base_frame: str, image: Header) -> Transform:
        """`base_from_camera` when the image was taken, or TransformError."""
        if not self._feeds:
            raise TransformError(f"TF cannot be read, because {NO_TF}")
        if not image.frame_id:
            raise TransformError("the image's header names no frame")
        frames, deadline = (base_frame, image.frame_id), time.monotonic() + TF_WAIT_S
        while True:
            tree = self.current()
            try:
                return tree.lookup(*frames, stamp_ns(image.stamp))
            except TransformError:  # a joint's state may come a little after the image
                tree.lookup(*frames)  # raises for frames that no wait would connect
                if time.monotonic() > deadline:
                    raise
                time.sleep(POLL_S)

    def publisher(self) -> Publisher:
        """Of the `tf` that is being read. Raises TransformError without tf2_msgs."""
        if not self._feeds:
            raise TransformError(f"no transform can be sent, because {NO_TF}")
        feed = self._feed()
        if feed.publisher is None:
            topic = feed.moving
            feed.publisher = self._node.create_publisher(topic.msg_type, topic.topic, 100)
        return feed.publisher

    def other_publishers(self) -> list[str]:
        """The names of the other nodes that publish TF."""
        feed, node = self._feed(), self._node
        topics = feed.static.topic_name, feed.moving.topic_name
        ends = [end for topic in topics for end in node.get_publishers_info_by_topic(topic)]
        return sorted({end.node_name for end in ends} - {node.get_name()})

    def forget_after(self, time_ns: int) -> None:
        for feed in self._feeds:
            feed.tree.forget_after(time_ns)

    def _feed(self) -> _Feed:
        own, *others = self._feeds
        topics = own.static.topic_name, own.moving.topic_name
        if others and sum(map(self._node.count_publishers, topics)) <= (own.publisher is not None):
            return others[0]
        return own
