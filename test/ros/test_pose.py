"""The base's pose and the relocalize action, from a mounted, pitched camera on the street."""

import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from ros_support import (
    LATCHED,
    MOUNTING,
    camera_info,
    image_message,
    running_node,
    set_parameters,
    to_transform,
    with_noise,
)

# isort: split
from action_msgs.msg import GoalStatus
from buildrec_ros.action import Relocalize
from buildrec_ros.srv import Recognize
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, RegionOfInterest
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, drive

OPTICAL_FROM_BODY = Transform.from_pose((0, 0, 0), (0.5, -0.5, 0.5, 0.5))
DEFAULTS = {
    "camera_mounting": MOUNTING,
    "map_frame": "map",
    "estimate_pose": True,
    "calibration": "",
}


@pytest.fixture(scope="module")
def shared_robot(street_database):
    with running_node(street_database, threads=1, max_seed_age_s=10) as robot:
        yield robot
        assert "Traceback" not in robot.log, robot.log


@pytest.fixture
def robot(shared_robot, street):
    assert set_parameters(shared_robot, **DEFAULTS).successful
    calibrate(shared_robot, camera_info(street.camera))
    shared_robot.listen(PoseWithCovarianceStamped, "initialpose").clear()
    return shared_robot


@pytest.fixture(scope="module")
def shot(street):
    return next(drive(street, street.known[0].centre[0] - 3))


@pytest.fixture(scope="module")
def pixels(shot):
    return shot.photo.load()


def calibrate(robot, info):
    """Send it once, and wait until it has arrived."""
    robot.deliver("camera_info", info)
    robot.call(Trigger, "reset")


def assert_near(pose, truth):
    metres, degrees = to_transform(pose).distance_to(truth)
    assert metres < 0.3 and degrees < 2


def outcome(robot, future):
    robot.wait(future.done)
    return future.result().status, future.result().result


def test_the_base_of_a_mounted_camera_is_published_in_the_map(robot, shot, pixels):
    poses = robot.listen(PoseWithCovarianceStamped, "landmark_pose")
    result = robot.show(with_noise(pixels))
    assert result.has_base_pose and result.has_camera_pose and not result.pose_reason
    assert_near(result.camera_pose.pose, shot.photo.map_from_camera)
    assert_near(result.base_pose.pose, shot.map_from_base)
    (pose,) = robot.wait(lambda: [p for p in poses if p.header.stamp == result.header.stamp])
    assert (pose.header.frame_id, pose.pose) == ("map", result.base_pose)
    assert np.linalg.eigvalsh(pose.pose.covariance.reshape(6, 6)).min() > 0


def test_the_base_is_marked_for_listeners(robot, shot, pixels):
    arrays = robot.listen(MarkerArray, "recognizer/markers")
    robot.wait(lambda: arrays)
    robot.show(pixels)
    (base,) = robot.wait(lambda: [m for each in arrays for m in each.markers if m.ns == "base"])
    assert_near(base.pose, shot.map_from_base)


def test_a_body_frame_given_for_the_optical_one_is_refused(robot, pixels):
    body = BASE_FROM_CAMERA @ OPTICAL_FROM_BODY
    set_parameters(robot, camera_mounting=[*body.translation.tolist(), *body.quaternion.tolist()])
    result = robot.show(pixels)
    assert result.has_camera_pose and not result.has_base_pose and "tilted" in result.pose_reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"camera_mounting": []}, "mounting is unknown"),
        ({"map_frame": "world"}, "'world'"),
        ({"estimate_pose": False}, "switched off"),
    ],
)
def test_the_base_is_withheld_with_a_reason(robot, pixels, change, reason):
    assert set_parameters(robot, **change).successful
    result = robot.show(pixels)
    assert result.landmark_id == "bakery"
    assert not result.has_base_pose and reason in result.pose_reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"k": [0.0] * 9}, "not calibrated"),
        ({"distortion_model": "double_sphere"}, "double_sphere"),
        ({"binning_x": 2, "binning_y": 2}, "320x240"),
    ],
)
def test_a_useless_camera_info_costs_only_the_pose(robot, street, pixels, change, reason):
    info = camera_info(street.camera)
    for name, value in change.items():
        setattr(info, name, value)
    calibrate(robot, info)
    result = robot.show(pixels)
    assert result.landmark_id == "bakery"
    assert not result.has_camera_pose and reason in result.pose_reason


def test_a_fisheye_is_known_by_either_name(robot, street, pixels):
    info = camera_info(street.camera)
    info.distortion_model, info.d = "fisheye", [1 / 3, 2 / 15, 17 / 315, 62 / 2835]  # a pinhole
    calibrate(robot, info)
    assert robot.show(pixels).has_base_pose


def test_binning_and_a_region_of_interest_give_the_same_pose(robot, street, shot):
    camera = street.camera
    sensor = replace(
        camera,
        width=2 * camera.width + 200,
        height=2 * camera.height + 100,
        fx=2 * camera.fx,
        fy=2 * camera.fy,
        cx=2 * camera.cx + 140,
        cy=2 * camera.cy + 20,
    )
    info = camera_info(sensor)
    info.binning_x = info.binning_y = 2
    info.roi = RegionOfInterest(
        x_offset=140, y_offset=20, width=2 * camera.width, height=2 * camera.height
    )
    calibrate(robot, info)
    assert_near(robot.show(shot.photo.load()).base_pose.pose, shot.map_from_base)


def test_a_calibration_file_goes_before_the_topic(robot, street, shot, pixels, tmp_path):
    camera, path = street.camera, tmp_path / "camera.yaml"
    matrix = {"rows": 3, "cols": 3, "data": camera.matrix.ravel().tolist()}
    lens = {"camera_matrix": matrix, "distortion_coefficients": {"data": [0] * 5}}
    size = {"image_width": camera.width, "image_height": camera.height}
    path.write_text(yaml.safe_dump({**size, **lens}))
    calibrate(robot, CameraInfo())
    assert set_parameters(robot, calibration=str(path)).successful
    assert_near(robot.show(pixels).base_pose.pose, shot.map_from_base)


def test_the_recognize_service_takes_a_calibration_of_its_own(robot, street, shot, pixels):
    info, larger = camera_info(street.camera.resized(800, 600)), cv2.resize(pixels, (800, 600))
    result = robot.call(
        Recognize, "recognize", image=image_message(larger), camera_info=info
    ).result
    assert_near(result.base_pose.pose, shot.map_from_base)


def test_identity_goes_on_without_camera_info_until_a_latched_one_is_found(
    street_database, street, pixels
):
    with running_node(street_database, threads=1, camera_mounting=MOUNTING) as robot:
        result = robot.show(pixels)
        assert result.landmark_id == "bakery" and "no camera_info" in result.pose_reason
        robot.node.create_publisher(CameraInfo, "camera_info", LATCHED).publish(
            camera_info(street.camera)
        )
        robot.wait(lambda: robot.show(pixels).has_base_pose)


def test_a_goal_seeds_once_in_a_form_that_amcl_accepts(robot, shot, pixels):
    seeds = robot.heard["initialpose"]
    robot.show(pixels)
    _, future, feedback = robot.relocalize()
    now = time.time_ns()
    results = [
        robot.show(image_message(with_noise(pixels), now + step * 10**8)) for step in range(4)
    ]
    status, result = outcome(robot, future)
    assert (status, result.success, result.landmark_id) == (
        GoalStatus.STATUS_SUCCEEDED,
        True,
        "bakery",
    )
    assert [(each.frames, each.poses) for each in feedback] == [(0, 0), (1, 1)]
    assert seeds == [result.pose]
    seed, q = seeds[0], seeds[0].pose.pose.orientation
    assert (seed.header.frame_id, seed.header.stamp) == ("map", results[1].header.stamp)
    assert_near(seed.pose.pose, shot.map_from_base)
    assert abs(q.x**2 + q.y**2 + q.z**2 + q.w**2 - 1) < 1e-9
    assert min(seed.pose.covariance) == 0 and 0 < min(seed.pose.covariance[[0, 7, 35]]) < 1
    (offer,) = robot.node.get_publishers_info_by_topic(robot.node.resolve_topic_name("initialpose"))
    assert offer.qos_profile.durability == DurabilityPolicy.VOLATILE


def test_frames_from_another_clock_seed_nothing(robot, pixels):
    handle, future, feedback = robot.relocalize()
    for step in range(3):
        robot.show(image_message(with_noise(pixels), 10**9 + step * 10**8))
    robot.wait(lambda: feedback[-1].frames == 3)
    assert "use_sim_time" in feedback[-1].message
    handle.cancel_goal_async()
    assert outcome(robot, future)[0] == GoalStatus.STATUS_CANCELED
    assert not robot.heard["initialpose"]


def test_a_goal_times_out_with_the_reason_and_a_newer_one_takes_over(robot):
    _, first, _ = robot.relocalize()
    _, second, _ = robot.relocalize(timeout_s=0.3)
    assert "newer goal" in outcome(robot, first)[1].message
    status, result = outcome(robot, second)
    assert (status, result.success) == (GoalStatus.STATUS_ABORTED, False)
    assert result.message == "timed out: no frame has come"
    assert not robot.heard["initialpose"]


def test_each_of_twenty_goals_at_once_gets_its_reply(robot):
    deep = QoSProfile(depth=100)
    client = ActionClient(
        robot.node,
        Relocalize,
        "recognizer/relocalize",
        goal_service_qos_profile=deep,
        result_service_qos_profile=deep,
    )
    robot.wait(client.server_is_ready)
    robot.spin(0.2)
    robot.process.send_signal(signal.SIGSTOP)  # as busy as a node can be
    try:
        sent = [client.send_goal_async(Relocalize.Goal(timeout_s=0.2)) for _ in range(20)]
    finally:
        robot.process.send_signal(signal.SIGCONT)
    robot.wait(lambda: all(each.done() for each in sent))
    results = [each.result().get_result_async() for each in sent]
    assert not any(outcome(robot, each)[1].success for each in results)


def test_the_example_navigator_seeds_a_robot_without_amcl_once(robot, street, shot, pixels):
    example = Path(__file__).parents[2] / "examples" / "navigator.py"
    command = [sys.executable, example, "--ros-args", "-r", f"__ns:={robot.node.get_namespace()}"]
    with subprocess.Popen(command) as navigator:
        try:
            robot.wait(lambda: "navigator" in robot.node.get_node_names())
            robot.wait(lambda: robot.show(with_noise(pixels)) and robot.heard["initialpose"])
            for further in drive(street, street.known[0].centre[0] + 1, frames=6, step_m=0.1):
                assert robot.show(further.photo.load()).has_base_pose
                robot.spin(0.1)
        finally:
            navigator.terminate()
    (seed,) = robot.heard["initialpose"]
    assert_near(seed.pose.pose, shot.map_from_base)
