"""The mounting and the odometry from TF, on the global topics and in the robot's namespace."""

import time

import pytest
from ros_support import LATCHED, camera_info, image_message, running_node, tf_message, to_transform

# isort: split

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, drive

pytest.importorskip("tf2_msgs", reason="tf2_msgs is not installed")
TENTH_NS = 10**8


@pytest.fixture
def robot(street, street_database):
    with running_node(street_database, threads=1, max_seed_age_s=10) as robot:
        deliver(robot, "camera_info", camera_info(street.camera))
        yield robot


@pytest.fixture(scope="module")
def shot(street):
    return next(drive(street, street.known[0].centre[0] - 3))


def deliver(robot, topic, message):
    robot.deliver(topic, message, LATCHED if "static" in topic else 10)


def assert_near(pose, truth):
    metres, degrees = to_transform(pose).distance_to(truth)
    assert metres < 0.1 and degrees < 1


@pytest.mark.parametrize("prefix", ["/", ""])
def test_the_mounting_comes_from_tf_at_the_images_time(robot, shot, prefix):
    deliver(robot, f"{prefix}tf_static", tf_message("head", "camera_optical", BASE_FROM_CAMERA))
    now = time.time_ns()
    for sign in (-1, 1):
        pan = Transform.from_rotation_vector((0, 0, 0.3 * sign))
        deliver(
            robot, f"{prefix}tf", tf_message("base_footprint", "head", pan, now + sign * TENTH_NS)
        )
    result = robot.show(image_message(shot.photo.load(), now))
    assert_near(result.base_pose.pose, shot.map_from_base)
    result = robot.show(image_message(shot.photo.load(), now + 10 * TENTH_NS))
    assert not result.has_base_pose and "'head'" in result.pose_reason


def test_a_robot_with_a_tf_of_its_own_ignores_the_global_one(robot, shot):
    another = Transform.from_rotation_vector((0, 0, 1)) @ BASE_FROM_CAMERA
    for topic, mounting in ("tf_static", BASE_FROM_CAMERA), ("/tf_static", another):
        deliver(robot, topic, tf_message("base_footprint", "camera_optical", mounting))
    assert_near(robot.show(shot.photo.load()).base_pose.pose, shot.map_from_base)
