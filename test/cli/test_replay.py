import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from bag_support import Recording, planar
from ros_support import running_node

from buildrec_ros.sources.bag.reader import Bag

# isort: split
from buildrec_ros.msg import RecognizedBuilding
from rclpy.serialization import deserialize_message

from benchmarks.datasets import pose_photos
from buildrec_ros.cli.main import main
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.simulation import BASE_FROM_CAMERA, drive
from buildrec_ros.sources.frames import stamp_ns


@pytest.fixture(scope="module")
def photos(street):
    return [shot.photo for shot in drive(street, frames=4, period_ns=500_000_000)]


@pytest.fixture(scope="module")
def bag(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "drive"
    write_drive(path, photos, BASE_FROM_CAMERA)
    return path


def start_replay(robot, bag, *options):
    command = [sys.executable, "-m", "buildrec_ros", "replay", bag, "--wait", "100", *options]
    return subprocess.Popen(
        [*command, "--namespace", robot.node.get_namespace()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def replayed(robot, bag, frames):
    """The node's answer to each frame."""
    with start_replay(robot, bag, "--every-frame", "--rate", "1") as replay:
        robot.wait(lambda: replay.poll() is not None)
        assert (replay.returncode, replay.stdout.read()) == (0, f"Played {frames} frames\n")
    robot.wait(lambda: len(robot.results) == frames)
    return robot.results


def offline(capsys, database, source):
    capsys.readouterr()
    assert main(["recognize", str(database), str(source), "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def assert_same(messages, lines):
    for message, line in zip(messages, lines, strict=True):
        assert (message.status, message.landmark_id or None) == (line["status"], line["landmark"])
        assert message.posterior == pytest.approx(line["posterior"], abs=1e-9)
        assert message.has_camera_pose == bool(line["pose"])
        if line["pose"]:
            p, q = message.camera_pose.pose.position, message.camera_pose.pose.orientation
            assert [p.x, p.y, p.z] == pytest.approx(line["pose"]["position"], abs=1e-6)
            assert [q.x, q.y, q.z, q.w] == pytest.approx(line["pose"]["orientation"], abs=1e-6)
            assert np.allclose(message.camera_pose.covariance, line["pose"]["covariance"])


def test_a_node_remapped_to_the_recorded_topics_gives_the_offline_answers(
    street_database, bag, photos, capsys
):
    remap = ["image:=/camera/image_raw", "camera_info:=/camera/camera_info"]
    with running_node(street_database, remap, use_sim_time=True) as robot:
        messages = replayed(robot, bag, len(photos))
    assert [stamp_ns(each.header.stamp) for each in messages] == [p.stamp_ns for p in photos]
    assert all(each.has_camera_pose for each in messages)
    assert_same(messages, offline(capsys, street_database, bag))


def test_real_frames_give_the_same_answers_as_files_from_a_bag_and_live(
    shared_data, tmp_path, capsys
):
    database, bag = tmp_path / "pose.db", tmp_path / "drive"
    assert main(["build", str(shared_data / "pose/references.csv"), "-o", str(database)]) == 0
    photos = [replace(p, stamp_ns=i * 10**9) for i, p in enumerate(pose_photos("queries"), 1)]
    write_drive(bag, photos)
    with running_node(database, use_sim_time=True) as robot:
        messages = replayed(robot, bag, len(photos))
    assert sum(each.has_camera_pose for each in messages) > 0.9 * len(photos)
    assert_same(messages, offline(capsys, database, bag))
    assert_same(messages, offline(capsys, database, shared_data / "pose/queries.csv"))


def test_a_loop_drives_the_clock_keeps_other_topics_off_the_air_and_stops_on_ctrl_c(
    street_database, bag, photos
):
    first_ns, last_ns = photos[0].stamp_ns, photos[-1].stamp_ns
    with (
        running_node(street_database, use_sim_time=True) as robot,
        start_replay(robot, bag, "--loop") as replay,
    ):
        try:
            robot.wait(lambda: "time jumped back" in robot.log)
            robot.diagnosis("camera")
            node_time_ns = stamp_ns(robot.heard["/diagnostics"][-1].header.stamp)
            assert first_ns <= node_time_ns <= last_ns
            assert robot.node.count_publishers("/pose") == 0
        finally:
            replay.send_signal(signal.SIGINT)
        assert "Traceback" not in replay.communicate()[1]
    assert replay.returncode == 130


def test_without_a_subscriber_it_warns_and_plays(bag, capsys, caplog):
    assert main(["replay", str(bag), "--wait", "0", "--rate", "100", "--also", "pose"]) == 0
    assert capsys.readouterr().out == "Played 4 frames\n"
    assert "nobody subscribes" in caplog.text


def test_a_long_pause_in_the_recording_is_cut_short(photos, tmp_path, capsys):
    write_drive(tmp_path / "drive", [replace(photos[0], stamp_ns=1), photos[1]])
    assert main(["replay", str(tmp_path / "drive"), "--wait", "0", "--rate", "100"]) == 0
    assert capsys.readouterr().out == "Played 2 frames\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rate", "0"], "--rate must be"),
        (["--rate", "nan"], "--rate must be"),
        (["--wait", "-1"], "--wait must be"),
        (["--also", "/scan"], "no messages on /scan"),
        (["--image-topic", "/rear"], "/camera/image_raw (4)"),
        (["--namespace", "my robot"], "my robot"),
        (["--every-frame", "--wait", "0"], "start the node first"),
    ],
)
def test_a_wrong_option_is_named_in_one_line(bag, capsys, options, cause):
    assert main(["replay", str(bag), *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_node_recognize_and_evaluate_give_the_same_messages_on_one_bag(
    street, street_database, tmp_path
):
    """A rectified camera, TF in a namespace, odometry, a frozen frame and a kidnapping."""
    pytest.importorskip("tf2_msgs", reason="tf2_msgs is not installed: run scripts/test")
    shots = [shot for x in (4, 60) for shot in drive(street, x, frames=3)]
    projection = np.column_stack([street.camera.matrix, np.zeros(3)]).ravel()
    recording = Recording().tf(0, "base_footprint", "optical", BASE_FROM_CAMERA, "/cam/tf_static")
    recording.info(0, street.camera, d=[-0.25, 0, 0, 0, 0], p=projection)
    for second, shot in enumerate([*shots, shots[-1]], 1):
        recording.tf(second, "odom", "base_footprint", planar(min(second, 6)), "/cam/tf")
        recording.image(second, "/cam/image_rect", pixels=shot.photo.load())
    bag = recording.save(tmp_path / "bag")

    with running_node(street_database, use_sim_time=True) as robot:
        live = replayed(robot, bag, 7)
    assert all(each.has_base_pose for each in live)
    for command, options in ("recognize", []), ("evaluate", ["--pose-topic", "none"]):
        output = tmp_path / command
        arguments = [command, street_database, bag, "--output-bag", output, *options]
        assert main(list(map(str, arguments))) == 0
        with Bag(output) as saved:
            records = list(saved.records(["/landmark"]))
        for ours, record in zip(live, records, strict=True):
            theirs = deserialize_message(record.data, RecognizedBuilding)
            assert leaves(theirs) == pytest.approx(leaves(ours), abs=1e-6, nan_ok=True)


def leaves(value):
    """Every number and text of a message, but for its timing."""
    if hasattr(value, "get_fields_and_field_types"):
        names = [name for name in value.get_fields_and_field_types() if name != "time_ms"]
        value = [getattr(value, name) for name in names]
    if isinstance(value, list | np.ndarray):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]
