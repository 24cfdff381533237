"""Seeding AMCL unasked, whenever the tracker is sure that it is wrong."""

import math

from rclpy.node import Node

from buildrec_ros.ros.outputs.seed import Seeder, SeedWithheldError
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.timeline import Order
from buildrec_ros.tracking.track import State

MIN_PROBABILITY = 0.99
WRONG_M = 1.5  # AMCL mends less by itself, and two maps of one site differ by up to a metre
SIGMAS = 3.0
LASTING_NS = 500_000_000


class AutoSeed:
    """An AMCL with no pose counts as wrong. A seed that it did not take is sent again."""

    def __init__(self, node: Node, seeder: Seeder) -> None:
        self._node, self._seeder = node, seeder
        self._wrong_since_ns: int | None = None

    def consider(self, step: Step) -> None:
        seeder, track, pose = self._seeder, step.track, step.track.pose
        if step.order is Order.JUMPED_BACK or pose is None or not seeder.amcl_runs:
            self._wrong_since_ns = None
            return
        if track.state is not State.TRACKING or track.probability < MIN_PROBABILITY:
            return
        variances = pose.covariance.diagonal()
        within_m = WRONG_M + SIGMAS * math.sqrt(variances[:2].max())
        if seeder.amcl_has(pose, within_m, SIGMAS * math.degrees(math.sqrt(variances[5]))):
            self._wrong_since_ns = None
        elif self._wrong_since_ns is None:
            # A late camera must not undo what AMCL has learnt since the frame.
            self._wrong_since_ns = max(pose.stamp_ns, self._node.get_clock().now().nanoseconds)
        elif pose.stamp_ns - self._wrong_since_ns >= LASTING_NS and seeder.is_due:
            try:
                seeder.send(pose)
                text, self._wrong_since_ns = "seeded AMCL, which had no pose or a wrong one", None
            except SeedWithheldError as error:
                text = f"AMCL is wrong, but was not seeded: {error}"
            self._node.get_logger().warning(text, throttle_duration_sec=5)
