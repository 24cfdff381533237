"""One node on a real road, with a rectified camera and TF, as a robot's owner would try it."""

import time

import pytest
from drive_support import CAR_FROM_CAMERA, base_of
from ros_support import (
    LATCHED,
    camera_info,
    image_message,
    running_node,
    tf_message,
    to_transform,
    with_noise,
)

# isort: split
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.qos import QoSProfile

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.frames import stamp_ns

pytest.importorskip("tf2_msgs", reason="tf2_msgs is not installed: run scripts/test")
TENTH_NS = 10**8


@pytest.fixture(scope="module")
def shared_robot(stretch_database, driven):
    remap = ["image:=camera/image_rect"]
    with running_node(stretch_database, remap, threads=1, max_seed_age_s=10) as robot:
        robot.images = "camera/image_rect"
        info, camera = camera_info(driven[0].camera), driven[0].camera
        info.p = [
            camera.fx,
            0.0,
            camera.cx,
            0.0,
            0.0,
            camera.fy,
            camera.cy,
            0.0,
            0.0,
            0.0,
            1.0,
            0.0,
        ]
        info.k[[0, 4]] *= 1.2
        info.d = [-0.25, 0.0, 0.0, 0.0, 0.0]
        robot.deliver("camera_info", info)
        mounting = tf_message("base_footprint", "camera_optical", CAR_FROM_CAMERA)
        robot.deliver("tf_static", mounting, LATCHED)
        robot.listen(PoseWithCovarianceStamped, "initialpose")
        yield robot
        assert "Traceback" not in robot.log, robot.log


@pytest.fixture
def robot(shared_robot):
    shared_robot.heard["initialpose"].clear()
    return shared_robot


def show(robot, photo, time_ns=None):
    return robot.show(image_message(with_noise(photo.load()), time_ns))


def assert_near(pose, truth):
    metres, degrees = to_transform(pose).distance_to(truth)
    assert metres < 0.15 and degrees < 1


def seed_of(robot, future):
    robot.wait(future.done)
    result = future.result().result
    assert result.success
    robot.wait(lambda: result.pose in robot.heard["initialpose"])
    return result.pose


def test_image_rect_is_not_undistorted_again(robot, driven):
    for photo in driven[3:18:5]:
        assert_near(show(robot, photo).base_pose.pose, base_of(photo))


def test_frames_from_before_the_goal_seed_nothing(robot, driven):
    before = [time.time_ns() + tick for tick in range(3)]
    _, future, feedback = robot.relocalize()
    for time_ns in before:
        assert show(robot, driven[2], time_ns).has_base_pose
    robot.wait(lambda: feedback[-1].frames == 3)
    assert "before the goal" in feedback[-1].message and not future.done()
    robot.wait(lambda: show(robot, driven[16]) and robot.heard["initialpose"])
    assert_near(seed_of(robot, future).pose.pose, base_of(driven[16]))


def test_a_frozen_camera_is_an_error_and_seeds_nothing_but_a_parked_robot_seeds(robot, driven):
    frozen = with_noise(driven[5].load())
    robot.show(frozen)
    _, future, feedback = robot.relocalize()
    for _ in range(3):
        robot.show(frozen)
    status, _ = robot.diagnosis("camera", lambda _: True)
    assert status.level == DiagnosticStatus.ERROR
    assert "frozen" in feedback[-1].message and "frozen" in robot.log and not future.done()
    robot.wait(lambda: show(robot, driven[5]) and robot.heard["initialpose"])
    assert_near(seed_of(robot, future).pose.pose, base_of(driven[5]))


def test_a_seed_is_sent_again_until_amcl_has_it(robot, driven):
    seeds = robot.heard["initialpose"]
    elsewhere = PoseWithCovarianceStamped()
    elsewhere.pose.pose.position.x = -30.0
    amcl = robot.node.create_publisher(PoseWithCovarianceStamped, "amcl_pose", LATCHED)
    try:
        robot.wait(amcl.get_subscription_count)
        robot.spin(0.5)
        _, future, _ = robot.relocalize()
        robot.wait(lambda: show(robot, driven[8]) and seeds)
        elsewhere.header = seeds[0].header
        amcl.publish(elsewhere)
        robot.wait(lambda: len(seeds) > 1)
        assert not future.done()
        robot.wait(lambda: amcl.publish(seeds[-1]) or future.done())
        assert_near(seed_of(robot, future).pose.pose, base_of(driven[8]))
    finally:
        robot.node.destroy_publisher(amcl)
        robot.spin(0.3)


@pytest.mark.parametrize("jumps", [False, True])
def test_a_seed_is_carried_through_a_busy_tf_but_not_over_a_jump(robot, driven, jumps):
    def odometry(pose, time_ns):
        robot.deliver("tf", tf_message("odom", "base_footprint", pose, time_ns), deep)

    deep, start = QoSProfile(depth=2000), Transform.from_rotation_vector((0, 0, 2), (50, 20, 0))
    motion = Transform.from_rotation_vector((0, 0, 0.1), (9 if jumps else 0.4, 0.1, 0))
    _, future, feedback = robot.relocalize()
    taken_ns = time.time_ns() + TENTH_NS
    for time_ns in (taken_ns - TENTH_NS, taken_ns):
        odometry(start, time_ns)
    robot.spin(0.4)
    show(robot, driven[10], taken_ns - TENTH_NS)
    wheels = robot.publisher(None, "tf")
    for tick in range(1000):
        wheels.publish(tf_message("base_footprint", "wheel", start, taken_ns + tick))
    odometry(start @ motion, taken_ns + 2 * TENTH_NS)
    show(robot, driven[10], taken_ns)
    if jumps:
        robot.wait(lambda: "jumped" in feedback[-1].message)
        assert not robot.heard["initialpose"]
    else:
        seed = seed_of(robot, future)
        assert stamp_ns(seed.header.stamp) == taken_ns + 2 * TENTH_NS
        assert_near(seed.pose.pose, base_of(driven[10]) @ motion)
