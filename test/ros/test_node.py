"""One node, shared by these tests, as a camera and an operator meet it."""

import array
import shutil
import time

import cv2
import numpy as np
import pytest
from ros_support import (
    compressed_message,
    header,
    image_message,
    running_node,
    set_parameters,
    with_noise,
)
from video_support import packets

# isort: split
from buildrec_ros.srv import LoadDatabase, Recognize
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from buildrec_ros.database.container import READ_WHOLE_BYTES
from buildrec_ros.mapping.editing import remove_landmarks
from buildrec_ros.recognizer import Recognizer

BLANK = np.full((48, 64), 128, np.uint8)


@pytest.fixture(scope="module")
def shared_robot(street_database):
    with running_node(street_database, threads=1, camera_timeout_s=0.5) as robot:
        yield robot
        assert "Traceback" not in robot.log and "not active" not in robot.log, robot.log


@pytest.fixture
def robot(shared_robot):
    shared_robot.call(Trigger, "reset")
    return shared_robot


@pytest.fixture(scope="module")
def bakery(street):
    return street.render(street.view_of(street.known[0], 12, 10))


@pytest.fixture
def own_database(robot, street_database, tmp_path):
    """A copy that the node is using, and that the test may change."""
    path = shutil.copy(street_database, tmp_path / "copy.db")
    assert robot.call(LoadDatabase, "load_database", path=str(path)).success
    yield path
    assert robot.call(LoadDatabase, "load_database", path=str(street_database)).success


def test_a_frame_gets_the_librarys_answer_under_its_own_header(robot, bakery, street_database):
    expected = Recognizer(street_database).recognize(bakery)
    result = robot.show(image_message(bakery, frame_id="front"))
    assert (result.status, result.header.frame_id) == ("recognized", "front")
    assert (result.landmark_id, result.landmark_name) == ("bakery", "Bakery")
    assert result.has_location and result.location.x == pytest.approx(expected.landmark.location[0])
    assert result.posterior == pytest.approx(expected.posterior, abs=1e-4)
    assert result.matched_view == expected.candidates[0].view_name
    assert result.belief.landmark_id == "bakery"


def test_compressed_frames_are_answered_too(robot, bakery):
    grey, with_alpha = (cv2.cvtColor(bakery, to) for to in (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA))
    unnamed = compressed_message(with_alpha, codec="png")
    unnamed.format = ""
    for frame in (unnamed, compressed_message(grey)):
        assert robot.show(frame).landmark_id == "bakery"


def test_h264_is_answered_from_its_first_key_frame(robot, bakery, street):
    def send(sent):
        for _, data in sent:
            message = CompressedImage(header=header(), format="h264", data=array.array("B", data))
            robot.send(message)
            robot.spin(0.01)

    museum = street.render(street.view_of(street.known[-1], 12, 10))
    video, known = packets([bakery] * 4 + [museum] * 8, "libx264"), len(robot.results)
    robot.wait(lambda: send(video) or any(r.landmark_id == "museum" for r in robot.results[known:]))
    robot.spin(0.5)
    assert {result.status for result in robot.results[known:]} == {"recognized"}


def test_an_unknown_building_and_a_blank_frame_are_unknown_with_a_reason(robot, street):
    for pixels in (street.render(street.view_of(street.unknown[-1])), BLANK):
        result = robot.show(pixels)
        assert (result.status, result.landmark_id, result.belief.landmark_id) == ("unknown", "", "")
        assert result.reason and result.pose_reason and result.unknown_probability > 0


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (Image, {}),
        (Image, {"width": 64, "height": 48, "step": 192, "encoding": "bgr8", "data": bytes(100)}),
        (Image, {"width": 8, "height": 8, "step": 32, "encoding": "32FC1", "data": bytes(256)}),
        (Image, {"width": 2**32 - 1, "height": 2**32 - 1, "encoding": "mono8", "data": bytes(9)}),
        (CompressedImage, {"format": "jpeg", "data": array.array("B", b"\xff\xd8\xff\xe0")}),
    ],
)
def test_a_bad_frame_is_named_and_the_node_goes_on(robot, kind, fields):
    result = robot.show(kind(header=header(), **fields))
    assert result.status == "bad_image" and result.reason
    assert robot.show(BLANK).status == "unknown"


def test_a_burst_ends_on_its_newest_frame_and_the_rest_count_as_dropped(robot, bakery):
    robot.show(BLANK)
    dropped, known = int(robot.diagnosis("camera")[1]["dropped_frames"]), len(robot.results)
    burst = [image_message(bakery), *(image_message(BLANK) for _ in range(9))]
    set_parameters(robot, max_rate_hz=0.01)
    robot.show(burst[0])
    for frame in burst[1:]:
        robot.send(frame)
    robot.spin(0.5)
    assert len(robot.results) == known + 1
    set_parameters(robot, max_rate_hz=0)
    robot.result_for(burst[-1])
    assert len(robot.results) == known + 2
    assert int(robot.diagnosis("camera")[1]["dropped_frames"]) == dropped + 8


def test_a_late_frame_is_dropped_and_a_jump_back_is_followed(robot):
    now = time.time_ns()
    robot.show(image_message(BLANK, now))
    known = len(robot.results)
    robot.send(image_message(BLANK, now - 10**8))
    robot.diagnosis("camera", lambda status: status.values[-1].value == "1")
    assert len(robot.results) == known
    for stamp_ns in (10**9, 11 * 10**8, 0, 0):
        assert robot.show(image_message(BLANK, stamp_ns)).status == "unknown"


def test_a_silent_camera_is_an_error_until_frames_come(robot):
    status, _ = robot.diagnosis("camera", lambda status: status.level == DiagnosticStatus.ERROR)
    assert "silent" in status.message and "/image" in status.message
    camera = robot.node.create_timer(0.1, lambda: robot.send(image_message(with_noise(BLANK))))
    robot.diagnosis("camera", lambda status: status.level == DiagnosticStatus.OK)
    _, values = robot.diagnosis("recognition")
    robot.node.destroy_timer(camera)
    assert float(values["rate_hz"]) > 0 and float(values["latency_ms"]) >= 0


def test_a_best_effort_camera_is_heard_and_then_a_reliable_one_again(robot):
    def reliabilities():
        ends = robot.node.get_subscriptions_info_by_topic(robot.node.resolve_topic_name("image"))
        return [end.qos_profile.reliability.name for end in ends]

    camera = robot.node.create_publisher(Image, "image", qos_profile_sensor_data)
    robot.wait(camera.get_subscription_count)
    known = len(robot.results)
    timer = robot.node.create_timer(0.1, lambda: camera.publish(image_message(BLANK)))
    robot.wait(lambda: len(robot.results) > known)
    assert reliabilities() == ["BEST_EFFORT"]
    robot.node.destroy_timer(timer)

    robot.node.destroy_publisher(camera)
    robot.wait(lambda: reliabilities() == ["RELIABLE"])


def test_a_frame_offered_raw_and_compressed_is_answered_once(robot):
    set_parameters(robot, camera_timeout_s=100)
    compressed = robot.publisher(CompressedImage, "image/compressed")
    now, known = time.time_ns(), len(robot.results)
    robot.show(image_message(BLANK, now))
    compressed.publish(compressed_message(BLANK, now))
    robot.wait(lambda: not compressed.get_subscription_count())
    assert len(robot.results) == known + 1
    set_parameters(robot, camera_timeout_s=0.5)
    robot.wait(compressed.get_subscription_count)


def test_the_recognize_service_answers_without_publishing(robot, bakery):
    robot.spin(0.1)
    known = len(robot.results)
    raw = robot.call(Recognize, "recognize", image=image_message(bakery)).result
    packed = robot.call(Recognize, "recognize", compressed_image=compressed_message(bakery)).result
    assert raw.landmark_id == packed.landmark_id == "bakery"
    assert robot.call(Recognize, "recognize").result.status == "bad_image"
    assert len(robot.results) == known


def test_a_database_that_fails_to_load_leaves_the_old_one(robot, bakery, street_database, tmp_path):
    cut = tmp_path / "cut.db"
    cut.write_bytes(street_database.read_bytes()[:5000])
    for path in (cut, tmp_path / "missing.db", tmp_path):
        response = robot.call(LoadDatabase, "load_database", path=str(path))
        assert not response.success and str(path) in response.message
    (value,) = robot.call(GetParameters, "get_parameters", names=["database"]).values
    assert value.string_value == str(street_database)
    assert robot.show(bakery).landmark_id == "bakery"


def test_a_replaced_database_counts_only_once_it_is_loaded(robot, street, bakery, own_database):
    remove_landmarks(own_database, ["bakery"])
    assert robot.show(bakery).landmark_id == "bakery"
    assert robot.call(LoadDatabase, "load_database").success
    assert robot.show(bakery).landmark_id == ""
    own_database.write_bytes(b"overwritten in place")
    museum = street.render(street.view_of(street.known[-1], 12, 10))
    assert robot.show(museum).landmark_id == "museum"


def test_a_large_database_that_is_overwritten_stops_the_answers_not_the_node(
    robot, bakery, own_database
):
    whole = own_database.read_bytes()
    with own_database.open("r+b") as file:  # a hole makes it too large to be read whole
        file.truncate(READ_WHOLE_BYTES + 1)
    assert robot.call(LoadDatabase, "load_database").success
    own_database.write_bytes(b"")
    result = robot.show(bakery)
    assert result.status == "unknown" and "overwritten" in result.reason
    own_database.write_bytes(whole)
    assert robot.call(LoadDatabase, "load_database").success
    assert robot.show(bakery).landmark_id == "bakery"


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": 0.2},
        {"threshold": 7},
        {"max_rate_hz": float("nan")},
        {"max_rate_hz": "fast"},
        {"threads": -1},
        {"image_transport": "theora"},
        {"camera_mounting": [0.0, 0.0, 1.0]},
        {"camera_mounting": [0.0] * 7},
        {"calibration": "missing.yaml"},
    ],
)
def test_a_wrong_parameter_is_refused_by_name(robot, change):
    ((name, value),) = change.items()
    outcome = set_parameters(robot, **change)
    assert not outcome.successful
    assert name in outcome.reason or value in outcome.reason


def test_markers_and_the_debug_image_are_drawn_for_listeners(robot, bakery, street):
    arrays = robot.listen(MarkerArray, "recognizer/markers")
    pictures = robot.listen(Image, "recognizer/debug_image")
    robot.wait(lambda: arrays)
    names = [marker.text for marker in arrays[0].markers if marker.ns == "names"]
    assert sorted(names) == sorted(building.id.title() for building in street.known)
    assert any(marker.ns == "points" and len(marker.points) > 100 for marker in arrays[0].markers)
    result = robot.show(bakery)
    robot.wait(lambda: pictures and len(arrays) > 1)
    for odd in (Image(header=header()), BLANK[:1], np.tile(BLANK, 200)):
        drawn = robot.show(odd).header
        robot.wait(lambda drawn=drawn: pictures[-1].header == drawn)
    assert {"recognized", "recognized_name"} <= {marker.ns for marker in arrays[1].markers}
    assert pictures[0].header == result.header and np.std(pictures[0].data) > 10
