"""The track's topics and, where the node is the localiser, map to odom."""

from collections.abc import Callable

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import NavSatFix

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import level
from buildrec_ros.msg import Track as TrackMessage
from buildrec_ros.ros.inputs.sensors import Sensors
from buildrec_ros.ros.messages import fix_message, pose_message, track_message
from buildrec_ros.ros.outputs.broadcaster import Broadcaster
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.tf import TransformError
from buildrec_ros.tracking.track import Track

RIVAL_MEMORY_NS = 2 * 10**9
ODOMETRY_GRACE_NS = 10**9  # the transform outlasts a few frames that have no odometry


class Localization:
    """`problem` says why the robot gets no transform even if it is found."""

    def __init__(self, node: Node, sensors: Sensors, parameters: Callable[[], Parameters]) -> None:
        self._node, self._sensors, self._parameters = node, sensors, parameters
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._tracks = node.create_publisher(TrackMessage, "track", latched)
        self._poses = node.create_publisher(PoseWithCovarianceStamped, "track_pose", 10)
        self._fixes = node.create_publisher(NavSatFix, "track_fix", 10)
        self._broadcaster = Broadcaster(node, parameters)
        sensors.tf.is_own = self._broadcaster.has_sent
        self._corrected_ns = 0
        self.track, self.problem = Track(), ""

    def publish(self, track: Track, stamp_ns: int) -> None:
        self.track, parameters = track, self._parameters()
        self._broadcast(track)
        self._tracks.publish(track_message(track, parameters.map_frame, stamp_ns))
        if track.pose and self._poses.get_subscription_count():
            self._poses.publish(pose_message(track.pose, parameters.map_frame))
        if track.pose and track.geotag and self._fixes.get_subscription_count():
            self._fixes.publish(fix_message(track.geotag, track.pose, parameters.base_frame))

    def lose(self, reason: str) -> None:
        self.publish(Track(reason=reason), self._node.get_clock().now().nanoseconds)

    def keep_up(self) -> None:
        """Keep `problem` true while no frames come."""
        if not self.track.pose:
            self._broadcast(self.track)

    def close(self) -> None:
        self._broadcaster.close()

    def _broadcast(self, track: Track) -> None:
        """Lost, it sends nothing: Nav2's controllers then cannot place their path, and stop."""
        self.problem = ""
        if not self._parameters().localize:
            self._broadcaster.stop()
            return
        try:
            publisher = self._sensors.tf.publisher()  # at once, so that listeners have found it
            odom_frame = self._sensors.odometry.trail().frame
            self._check_for_rival(odom_frame)
        except TransformError as error:
            self.problem = str(error)
            self._broadcaster.stop()
            return
        if track.pose and track.map_from_odom:
            self._corrected_ns, transform = track.pose.stamp_ns, track.map_from_odom
            if self._parameters().planar:
                transform = levelled(transform, track.pose.map_from_base)
            self._broadcaster.send(publisher, odom_frame, transform)
        elif not track.pose:
            self._broadcaster.stop()
        elif abs(track.pose.stamp_ns - self._corrected_ns) > ODOMETRY_GRACE_NS:
            self.problem = self._sensors.odometry.fault or track.odometry_reason
            self._broadcaster.stop()

    def _check_for_rival(self, odom_frame: str) -> None:
        """With two parents, the robot would jump between them. The other's is left to stand."""
        tf, now_ns = self._sensors.tf, self._node.get_clock().now().nanoseconds
        if tf.current().has_parent(odom_frame, now_ns - RIVAL_MEMORY_NS):
            problem = (
                f"another node broadcasts {self._parameters().map_frame} to {odom_frame} too: stop "
                "AMCL, SLAM or the static transform, or use recognizer.launch.py beside it "
                f"(TF comes from {', '.join(tf.other_publishers())})"
            )
            self._node.get_logger().error(problem, throttle_duration_sec=10)
            raise TransformError(problem)


def levelled(map_from_odom: Transform, map_from_base: Transform) -> Transform:
    """A transform in the plane, as AMCL's is, that gives the base the same x, y and yaw."""
    return level(map_from_base) @ level(map_from_odom.inverse() @ map_from_base).inverse()
