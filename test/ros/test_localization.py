"""One node as the localiser of a robot on the rendered street, on simulated time."""

import os
import time
from dataclasses import replace

import numpy as np
import pytest
from ros_support import (
    LATCHED,
    camera_info,
    header,
    image_message,
    running_node,
    set_parameters,
    tf_message,
    to_transform,
)

pytest.importorskip("tf2_msgs", reason="tf2_msgs is not installed: run scripts/test")

from buildrec_ros.msg import Track
from buildrec_ros.srv import LoadDatabase
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import NavSatFix
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.ros.clients.demo_robot import odometry_message
from buildrec_ros.ros.messages import pose_message
from buildrec_ros.simulation import BASE_FROM_CAMERA, drive
from buildrec_ros.simulation.drive import START_NS
from buildrec_ros.sources.frames import stamp_ns

TICK_NS = 2 * 10**8
ORIGIN = (48.0, 8.0, 100.0)
COVERED = np.zeros((480, 640), np.uint8)


class Wheeled:
    """A robot whose odometry starts anywhere, and shows no kidnapping."""

    def __init__(self, robot, street):
        self.robot, self._street, self.now_ns = robot, street, START_NS
        self.odometry = Transform.from_rotation_vector((0, 0, 2), (50, 20, 0))
        self.send_odometry = self.by_topic
        self.tracks = robot.listen(Track, "track")
        self._tf = []
        robot.node.create_subscription(TFMessage, "tf", self._tf.append, 1000)
        robot.deliver("camera_info", camera_info(street.camera))
        mounting = tf_message("base_footprint", "camera_optical", BASE_FROM_CAMERA)
        robot.deliver("tf_static", mounting, LATCHED)

    def by_topic(self):
        self.robot.deliver("odom", odometry_message(self.odometry, self.now_ns))

    def by_tf(self):
        self.robot.deliver("tf", tf_message("odom", "base_footprint", self.odometry, self.now_ns))

    def tick(self, step=None):
        self.now_ns += TICK_NS
        self.odometry = self.odometry @ (step or Transform.identity())
        self.robot.set_time(self.now_ns)
        self.send_odometry()

    def drive(self, building, frames, pixels=None):
        """Put down before a building, or driving on if that is None. Returns the last track."""
        x = self.truth.translation[0] + 0.3 if building is None else building.centre[0] - 4
        before = None if building else self.truth
        for shot in drive(self._street, x, frames, 0.3, start_ns=self.now_ns):
            self.tick(before and before.inverse() @ shot.map_from_base)
            self.truth = before = shot.map_from_base
            self.robot.show(
                image_message(shot.photo.load() if pixels is None else pixels, self.now_ns)
            )
        self.robot.wait(lambda: stamp_ns(self.tracks[-1].header.stamp) == self.now_ns)
        return self.tracks[-1]

    def broadcasts(self, count=0):
        """Map to odom from now on: that many, or else all within a while."""

        def links():
            return [m.transforms[0] for m in self._tf if m.transforms[0].header.frame_id == "map"]

        self.robot.spin(0.15)
        self._tf.clear()
        self.robot.spin(0 if count else 0.2)
        self.robot.wait(lambda: len(links()) >= count)
        return links()

    def assert_found(self):
        link = self.broadcasts(1)[-1]
        p, q = link.transform.translation, link.transform.rotation
        assert (link.child_frame_id, p.z, q.x, q.y) == ("odom", 0, 0, 0)
        base = Transform.from_pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w)) @ self.odometry
        metres, degrees = base.distance_to(self.truth)
        assert metres < 0.2 and degrees < 1

    def diagnosis(self):
        return self.robot.diagnosis("localization")[0]


@pytest.fixture(scope="module")
def database(street, tmp_path_factory):
    path, source = tmp_path_factory.mktemp("earth") / "street.db", street.references()
    build_database(replace(source, map_frame=replace(source.map_frame, origin=ORIGIN)), path)
    return path


@pytest.fixture(scope="module")
def shared_wheeled(street, database):
    with running_node(database, threads=1, localize=True, use_sim_time=True) as robot:
        yield Wheeled(robot, street)
        assert "Traceback" not in robot.log, robot.log


@pytest.fixture
def wheeled(shared_wheeled):
    shared_wheeled.robot.call(Trigger, "reset")
    return shared_wheeled


def test_it_finds_itself_by_the_odometry_topic_and_broadcasts_nothing_before(wheeled, street):
    fixes = wheeled.robot.listen(NavSatFix, "track_fix")
    poses = wheeled.robot.listen(PoseWithCovarianceStamped, "track_pose")
    assert wheeled.drive(street.unknown[-1], 2).state == Track.LOST and not wheeled.broadcasts()
    track = wheeled.drive(street.known[0], 3)
    assert track.state == Track.TRACKING and track.probability > 0.9
    assert max(to_transform(track.pose.pose).distance_to(wheeled.truth)) < 0.5
    wheeled.assert_found()
    assert stamp_ns(wheeled.broadcasts(1)[-1].header.stamp) == wheeled.now_ns + 10**9
    assert poses[-1].pose == track.pose and fixes[-1].latitude == track.latitude
    assert track.latitude == pytest.approx(48 + wheeled.truth.translation[1] / 111_200, abs=1e-5)
    wheeled.send_odometry = wheeled.by_tf


def test_a_kidnapping_ends_the_transform_until_the_robot_is_found(wheeled, street):
    wheeled.drive(street.known[0], 3)
    assert wheeled.drive(street.unknown[-1], 10).state == Track.LOST and not wheeled.broadcasts()
    assert wheeled.diagnosis().level == DiagnosticStatus.ERROR
    assert wheeled.drive(street.known[-1], 3).state == Track.TRACKING
    wheeled.assert_found()


def test_the_transform_follows_the_clock_and_frames_are_answered_while_a_database_loads(
    wheeled, street, tmp_path
):
    robot = wheeled.robot
    wheeled.drive(street.known[0], 3)
    os.mkfifo(slow := tmp_path / "slow.yaml")  # reading it blocks the node's callbacks
    change = Parameter("calibration", value=str(slow)).to_parameter_msg()
    refused = robot.start_call(SetParameters, "set_parameters", parameters=[change])
    wheeled.tick()
    robot.wait(lambda: stamp_ns(wheeled.broadcasts(1)[-1].header.stamp) == wheeled.now_ns + 10**9)
    assert not refused.done()
    slow.write_text("no calibration")
    robot.wait(refused.done)

    loaded = robot.start_call(LoadDatabase, "load_database")
    assert wheeled.drive(None, 2).state == Track.TRACKING
    robot.wait(loaded.done)
    assert loaded.result().success and wheeled.drive(None, 1, COVERED).state == Track.COASTING


def test_a_covered_and_then_silent_camera_coasts(wheeled, street):
    wheeled.drive(street.known[0], 3)
    assert wheeled.drive(None, 3, COVERED).state == Track.COASTING
    wheeled.assert_found()
    set_parameters(wheeled.robot, camera_timeout_s=0.1)
    for _ in range(8):
        wheeled.tick()
    wheeled.robot.wait(lambda: stamp_ns(wheeled.tracks[-1].header.stamp) == wheeled.now_ns)
    set_parameters(wheeled.robot, camera_timeout_s=2.0)
    assert wheeled.tracks[-1].state == Track.COASTING and "frames" in wheeled.tracks[-1].reason
    wheeled.assert_found()


@pytest.mark.parametrize(
    "pose", [Transform.identity(), Transform(np.eye(3), np.array([900, 0, 0]))]
)
def test_odometry_that_resets_or_jumps_does_not_move_the_robot(wheeled, street, pose):
    wheeled.drive(street.known[0], 3)
    wheeled.odometry = pose
    assert wheeled.drive(None, 1).state == Track.TRACKING
    wheeled.assert_found()


def test_odometry_that_holds_nan_or_stops_is_named_and_the_track_goes_on(wheeled, street):
    def broken():
        message = tf_message("odom", "base_footprint", wheeled.odometry, wheeled.now_ns)
        message.transforms[0].transform.translation.x = np.nan
        wheeled.robot.deliver("tf", message)

    wheeled.drive(street.known[0], 3)
    wheeled.send_odometry = broken
    assert wheeled.drive(None, 8).state == Track.TRACKING
    assert "odometry has stopped" in wheeled.diagnosis().message and not wheeled.broadcasts()
    wheeled.send_odometry = wheeled.by_tf
    wheeled.drive(None, 2)
    wheeled.assert_found()


def test_odometry_that_runs_late_is_waited_for(wheeled, street):
    wheeled.drive(street.known[0], 3)
    on_time, wheeled.send_odometry = wheeled.send_odometry, lambda: None
    for _ in range(4):
        wheeled.tick()
    known = len(wheeled.robot.results)
    wheeled.odometry = Transform.identity()
    frame = image_message(street.render(wheeled.truth @ BASE_FROM_CAMERA), wheeled.now_ns)
    wheeled.robot.send(frame)
    time.sleep(0.1)
    wheeled.send_odometry = on_time
    on_time()
    wheeled.robot.result_for(frame, known)
    wheeled.assert_found()


def test_a_clock_that_loops_starts_afresh(wheeled, street):
    wheeled.drive(street.known[0], 3)
    wheeled.now_ns -= 5 * 10**9
    wheeled.odometry = Transform.identity()
    assert wheeled.drive(street.known[-1], 3).state == Track.TRACKING
    wheeled.assert_found()


def test_a_wrong_hint_and_a_wrong_gps_reading_do_no_harm(wheeled, street):
    robot = wheeled.robot
    far = BasePose(0, Transform(np.eye(3), np.array([70.0, -13, 0])), 0.25 * np.eye(6))
    for frame, said in ("odom", "is ignored"), ("map", "took a hint at 70.0"):
        robot.deliver("initialpose", pose_message(far, frame))
        robot.wait(lambda: said in robot.log)  # noqa: B023
    for latitude in (np.nan, 48.0005):
        fix = NavSatFix(header=header(wheeled.now_ns), latitude=latitude, longitude=8.0)
        robot.deliver("gps/fix", fix)
    assert wheeled.drive(street.known[0], 3).state == Track.TRACKING
    wheeled.assert_found()


def test_another_broadcaster_is_an_error_that_names_it(wheeled, street):
    wheeled.drive(street.known[0], 3)
    wheeled.robot.deliver("tf", tf_message("map", "odom", Transform.identity(), wheeled.now_ns))
    wheeled.drive(None, 2)
    status = wheeled.diagnosis()
    assert status.level == DiagnosticStatus.ERROR and not wheeled.broadcasts()
    assert "another node broadcasts map to odom" in status.message and "robot" in status.message
    wheeled.drive(None, 10)
    wheeled.assert_found()


def test_beside_amcl_it_seeds_when_amcl_is_wrong_and_never_otherwise(wheeled, street):
    def drive_with_amcl(frames, offset_m):
        for _ in range(frames):
            wheeled.drive(None, 1)
            believed = wheeled.truth @ Transform(np.eye(3), np.array([offset_m, 0, 0]))
            message = pose_message(BasePose(wheeled.now_ns, believed, np.eye(6)), "map")
            robot.deliver("amcl_pose", message, LATCHED)

    robot = wheeled.robot
    assert set_parameters(robot, localize=False, auto_seed=True).successful
    seeds = robot.listen(PoseWithCovarianceStamped, "initialpose")
    wheeled.drive(street.known[0], 5)
    drive_with_amcl(6, 0.6)
    assert not seeds and not wheeled.broadcasts()
    drive_with_amcl(5, 20)
    (seed,) = robot.wait(lambda: seeds)
    assert to_transform(seed.pose.pose).distance_to(wheeled.truth)[0] < 0.7
