"""Seeding AMCL, and seeing whether it has the pose."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node

from buildrec_ros.geometry.transform import Transform, base_pose
from buildrec_ros.localization.base import BasePose, level
from buildrec_ros.ros.inputs.odometry import OdometryInput
from buildrec_ros.ros.inputs.subscriptions import Gate, MatchedSubscription
from buildrec_ros.ros.messages import pose_message, read_pose
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.tf import TransformError

# AMCL draws its particles from this covariance. They must cover the map's own errors too.
MIN_SIGMA_M = 0.1
MIN_SIGMA_RAD = math.radians(2)
MAX_VARIANCE = 1e9
RESEND_S = 1.0
MAX_TURN_DEG_PER_S = 90.0
SAME_M, SAME_DEG = 0.5, 15.0  # AMCL's first scan moves a seed by less
# AMCL publishes again after this much motion, so an old pose of its still holds within it.
AMCL_STEP_M, AMCL_STEP_DEG = 0.5, 25.0


class SeedWithheldError(Exception):
    """The message says what a seed is waiting for."""


def as_seed(pose: BasePose) -> BasePose:
    """The pose with a diagonal covariance that holds the full one's spread in x and y.

    Newer releases refuse a negative entry, valid as it is, and one above 1e9.
    """
    variances = np.diag(pose.covariance).copy()
    variances[:2] = np.linalg.eigvalsh(pose.covariance[:2, :2])[-1]
    floors = np.repeat([MIN_SIGMA_M**2, MIN_SIGMA_RAD**2], 3)
    return replace(pose, covariance=np.diag(np.clip(variances, floors, MAX_VARIANCE)))


def is_drivable(motion: Transform, seconds: float, max_speed_mps: float) -> bool:
    metres, degrees = motion.distance_to(Transform.identity())
    return (
        metres <= SAME_M + max_speed_mps * seconds
        and degrees <= SAME_DEG + MAX_TURN_DEG_PER_S * seconds
    )


class Seeder:
    """Publishes `initialpose`, and calls `on_amcl` after each `amcl_pose`."""

    def __init__(
        self, node: Node, odometry: OdometryInput, parameters: Callable[[], Parameters]
    ) -> None:
        self._node, self._odometry, self._parameters = node, odometry, parameters
        self.on_amcl: Callable[[], None] = lambda: None
        self.amcl: BasePose | None = None
        self._sent_s = -math.inf
        # Volatile: a localizer that restarts must never be handed an old seed.
        self._seeds = node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1)
        self._amcl_topic = MatchedSubscription(
            node, PoseWithCovarianceStamped, "amcl_pose", self._hear, Gate(True), latched=True
        )
        self.follow()

    @property
    def amcl_runs(self) -> bool:
        """Whether AMCL is there, and the seeds were not remapped to another kind of localizer."""
        is_amcls = self._seeds.topic_name.endswith("/initialpose")
        return is_amcls and self._node.count_publishers(self._amcl_topic.topic) > 0

    @property
    def is_due(self) -> bool:
        """Whether the last seed has had time to take effect."""
        return time.monotonic() - self._sent_s >= RESEND_S

    def follow(self) -> None:
        self._amcl_topic.follow()
        if not self._amcl_topic.publishers:  # an AMCL that starts again has no pose
            self.amcl = None

    def too_old(self, pose: BasePose) -> str:
        """Why the pose's stamp rules out a seed, or "" if it does not."""
        age_s = (self._node.get_clock().now().nanoseconds - pose.stamp_ns) / 1e9
        if abs(age_s) <= self._parameters().max_seed_age_s:
            return ""
        return (
            f"the frame's stamp is {age_s:.1f} s from the node's clock: "
            "check use_sim_time and the camera's clock"
        )

    def send(self, pose: BasePose) -> BasePose:
        """Publish the pose as it is by now, and return that. Raises SeedWithheldError."""
        parameters = self._parameters()
        if reason := self.too_old(pose):
            raise SeedWithheldError(reason)
        if not self._seeds.get_subscription_count():
            raise SeedWithheldError(f"nothing subscribes to {self._seeds.topic_name}")
        seed = as_seed(self._carried(pose))
        self._seeds.publish(pose_message(seed, parameters.map_frame))
        self._sent_s = time.monotonic()
        return seed

    def amcl_has(self, pose: BasePose, within_m: float = SAME_M, more_deg: float = 0) -> bool:
        """Whether AMCL's last pose is this one in the plane, allowing for the motion between."""
        if self.amcl is None:
            return False
        theirs, within_deg = self.amcl.map_from_base, SAME_DEG + more_deg
        try:
            trail = self._odometry.trail()
            theirs = theirs @ trail.at(self.amcl.stamp_ns).inverse() @ trail.at(pose.stamp_ns)
        except TransformError:
            gap_s = abs(pose.stamp_ns - self.amcl.stamp_ns) / 1e9
            speed_mps = self._parameters().max_speed_mps
            within_m += speed_mps * min(gap_s, RESEND_S) if gap_s < 3 * RESEND_S else AMCL_STEP_M
            within_deg += min(MAX_TURN_DEG_PER_S * gap_s, AMCL_STEP_DEG)
        metres, degrees = level(theirs).distance_to(level(pose.map_from_base))
        return metres <= within_m and degrees <= within_deg

    def _carried(self, pose: BasePose) -> BasePose:
        """AMCL means to add the odometry, but asks TF for the present, which it rarely has."""
        try:
            trail = self._odometry.trail()
        except TransformError:
            return pose
        time_ns = min(self._node.get_clock().now().nanoseconds, trail.newest_ns)
        if time_ns <= pose.stamp_ns:
            return pose
        try:
            back = trail.at(time_ns).inverse() @ trail.at(pose.stamp_ns)
        except TransformError as error:
            raise SeedWithheldError(f"odometry cannot carry the seed: {error}") from None
        if not is_drivable(back, (time_ns - pose.stamp_ns) / 1e9, self._parameters().max_speed_mps):
            raise SeedWithheldError("odometry has jumped, or is faster than max_speed_mps")
        return BasePose(time_ns, *base_pose(pose.map_from_base, pose.covariance, back))

    def _hear(self, message: PoseWithCovarianceStamped) -> None:
        self.amcl = read_pose(message)
        self.on_amcl()
