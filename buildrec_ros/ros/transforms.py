"""Where the camera is on the robot, from TF."""

import time
from contextlib import suppress
from importlib.util import find_spec

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.ros.subscriptions import Gate, take_waiting
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import TransformError, TransformTree

TF_DEPTH = 100
TF_WAIT_S = 0.1


class TfMounting:
    """Reads /tf only for a camera that moves on the robot: most need /tf_static alone."""

    def __init__(self, node: Node) -> None:
        self.tree = TransformTree()
        self._moving = None
        if find_spec("tf2_msgs"):  # every ROS distribution has it, but the ROS wheels do not
            from tf2_msgs.msg import TFMessage

            latched = QoSProfile(depth=TF_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            node.create_subscription(
                TFMessage, "/tf_static", lambda message: self.tree.add(message, True), latched
            )
            self._moving = node.create_subscription(
                TFMessage, "/tf", lambda _: None, TF_DEPTH, callback_group=Gate(is_open=False)
            )

    def lookup(self, base_frame: str, image: Header) -> Transform:
        """`base_from_camera` when the image was taken, or else TransformError."""
        if self._moving is None:
            raise TransformError("TF cannot be read, because tf2_msgs is not installed")
        if not image.frame_id:
            raise TransformError("the image's header names no frame")
        frames, time_ns = (base_frame, image.frame_id), stamp_ns(image.stamp)
        with suppress(TransformError):
            return self.tree.lookup(*frames, time_ns)
        deadline = time.monotonic() + TF_WAIT_S
        while True:
            for message in take_waiting(self._moving):
                self.tree.add(message)
            self.tree.lookup(*frames)  # raises for frames that no wait would connect
            try:
                return self.tree.lookup(*frames, time_ns)
            except TransformError:  # a joint's state may come a little after the image
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.002)
