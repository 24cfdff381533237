#!/usr/bin/env python3
"""An example of a navigation node: it follows `landmark`, and relocalizes when it is lost.

It is lost until the localizer has a pose, and whenever a landmark puts the robot far from AMCL's.
"""

import contextlib
import math

import rclpy
from buildrec_ros.action import Relocalize
from buildrec_ros.msg import RecognizedBuilding
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

LOST_DISTANCE_M = 3.0


class Navigator(Node):
    def __init__(self):
        super().__init__("navigator")
        self.place = ""
        self.position = None  # where the localizer has the robot
        self.relocalizing = False
        self.relocalize = ActionClient(self, Relocalize, "recognizer/relocalize")
        self.create_subscription(RecognizedBuilding, "landmark", self.on_landmark, 10)
        # AMCL latches its pose, and sends no other while the robot is parked.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.amcl = self.create_subscription(
            PoseWithCovarianceStamped, "amcl_pose", self.on_pose, latched
        )

    def on_pose(self, message):
        self.position = message.pose.pose.position

    def on_landmark(self, message):
        if message.belief.landmark_id not in ("", self.place):
            self.place = message.belief.landmark_id
            self.get_logger().info(f"now at {self.place} ({message.belief.probability:.3f})")
        if self.is_lost(message) and not self.relocalizing and self.relocalize.server_is_ready():
            # A real robot would stop here, or turn on the spot.
            self.relocalizing = True
            goal = self.relocalize.send_goal_async(Relocalize.Goal(timeout_s=10.0))
            goal.add_done_callback(self.on_goal)

    def is_lost(self, message):
        if not message.has_base_pose:
            return False
        seen, believed = message.base_pose.pose.position, self.position
        if believed and not self.count_publishers(self.amcl.topic_name):
            return False  # nothing has kept that pose up to date since the seed
        return (
            not believed or math.hypot(seen.x - believed.x, seen.y - believed.y) > LOST_DISTANCE_M
        )

    def on_goal(self, future):
        self.relocalizing = future.result().accepted
        if self.relocalizing:
            future.result().get_result_async().add_done_callback(self.on_result)

    def on_result(self, future):
        result = future.result().result
        self.get_logger().info(f"relocalize: {result.message}")
        if result.success:
            self.on_pose(result.pose)
        self.relocalizing = False


if __name__ == "__main__":
    # With rclpy's own handlers, a signal can come just as the executor starts to wait, and be lost.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.suppress(KeyboardInterrupt):
        rclpy.spin(Navigator())
