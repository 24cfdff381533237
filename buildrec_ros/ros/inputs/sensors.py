"""What the robot knows beside its images."""

from collections import deque
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import NavSatFix

from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.ros.inputs.odometry import OdometryInput
from buildrec_ros.ros.inputs.subscriptions import deferred
from buildrec_ros.ros.inputs.transforms import Transforms
from buildrec_ros.ros.internals import take_waiting
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.gps import MAX_AGE_NS, read_fix


class Sensors:
    def __init__(self, node: Node, parameters: Callable[[], Parameters]) -> None:
        self.tf = Transforms(node)
        self.odometry = OdometryInput(node, self.tf, parameters)
        self._gps = deferred(node, NavSatFix, "gps/fix", qos_profile_sensor_data)
        self._fixes: deque[tuple[int, Geotag]] = deque(maxlen=50)

    def gps(self, time_ns: int) -> Geotag | None:
        """The receiver's last reading before that time, if it is recent."""
        for message in take_waiting(self._gps):
            if fix := read_fix(message):
                self._fixes.appendleft((stamp_ns(message.header.stamp) or time_ns, fix))
        return next((fix for at, fix in self._fixes if 0 <= time_ns - at <= MAX_AGE_NS), None)
