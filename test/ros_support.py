"""Driving the real node from a second process. Importing this skips a module where ROS is absent.

with running_node(database, threshold=0.9) as robot:
    assert robot.show(pixels).landmark_id == "bakery"
"""

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")
pytest.importorskip("buildrec_ros.msg", reason="the package's messages are not built")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from benchmarks.live.harness import (
    LATCHED,
    Robot,
    camera_info,
    compressed_message,
    header,
    image_message,
    running_node,
    tf_message,
    with_noise,
)
from buildrec_ros.ros.clients.demo_robot import MOUNTING, node_command
from buildrec_ros.ros.messages import to_transform

__all__ = [
    "LATCHED",
    "MOUNTING",
    "Robot",
    "camera_info",
    "change_state",
    "compressed_message",
    "header",
    "image_message",
    "node_command",
    "running_node",
    "set_parameters",
    "tf_message",
    "to_transform",
    "with_noise",
]


def set_parameters(robot, **values):
    """Returns the node's SetParametersResult."""
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    service = SetParametersAtomically, "set_parameters_atomically"
    return robot.call(*service, parameters=parameters).result


def change_state(robot, transition):
    """Whether a transition such as "configure" succeeded."""
    number = getattr(Transition, f"TRANSITION_{transition.upper()}")
    return robot.call(ChangeState, "change_state", transition=Transition(id=number)).success
