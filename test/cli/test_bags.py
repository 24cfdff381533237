"""Commands on bags of the rendered street."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from bag_support import START, S, photos, planar, write_labels
from rosbags.highlevel import AnyReader

from buildrec_ros.cli.main import main
from buildrec_ros.database.database import Database
from buildrec_ros.outputs.bag_results import RESULT
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.simulation import BASE_FROM_CAMERA, DUSK, NOON, OVERCAST, drive

WITHOUT_ROS = """
import sys
sys.modules.update(dict.fromkeys(["rclpy", "sensor_msgs", "std_msgs", "buildrec_ros.msg"]))
from buildrec_ros.cli.main import main
sys.exit(main())
"""


def filmed(street, start_x_m, frames, step_m, light, seed):
    shots = drive(street, start_x_m, frames, step_m, light, seed, START + seed * 1000 * S)
    return [replace(shot.photo, load=cache(shot.photo.load)) for shot in shots]


def run(*arguments):
    return main([str(each) for each in arguments])


@pytest.fixture(scope="module")
def second(street):
    return filmed(street, 3, 4, 2.5, OVERCAST, 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, street, second):
    """The database `map.db` of the bag `map`, and the bag `second`."""
    folder = tmp_path_factory.mktemp("drives")
    write_drive(folder / "map", filmed(street, 2, 6, 2.0, NOON, 0), BASE_FROM_CAMERA)
    write_drive(folder / "second", second, BASE_FROM_CAMERA)
    assert run("build", folder / "map", "-o", folder / "map.db") == 0
    return folder


def test_found_and_true_poses_are_written_as_tum_trajectories(folder, second, tmp_path):
    found, truth = tmp_path / "found.tum", tmp_path / "true.tum"
    outputs = "--tum", found, "--tum-truth", truth
    assert run("evaluate", folder / "map.db", folder / "second", *outputs) == 0
    assert np.allclose(np.loadtxt(truth)[:, 1:4], [f.map_from_camera.translation for f in second])
    assert np.abs(np.loadtxt(found) - np.loadtxt(truth)).max() < 0.1


def test_answers_are_recorded_as_the_nodes_messages_with_no_ros(folder, second, tmp_path):
    arguments = "recognize", folder / "map.db", folder / "second", "--output-bag", tmp_path / "out"
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_ROS, *arguments, "--json"])
    with AnyReader([tmp_path / "out"]) as bag:
        records = [(each.topic, each.msgtype, data) for each, _, data in bag.messages()]
        results, poses = (
            [bag.deserialize(data, kind) for topic, kind, data in records if topic == name]
            for name in ("/landmark", "/landmark_pose")
        )
    lines = map(json.loads, output.splitlines())
    for result, pose, line, photo in zip(results, poses, lines, second, strict=True):
        assert (result.landmark_id, result.posterior) == (line["landmark"], line["posterior"])
        assert result.belief.landmark_id == "stretch_001"
        assert result.header.stamp.sec * S + result.header.stamp.nanosec == photo.stamp_ns
        assert (result.header.frame_id, pose.header.frame_id) == ("camera_optical", "map")
        base, position = photo.map_from_camera @ BASE_FROM_CAMERA.inverse(), pose.pose.pose.position
        assert np.allclose((position.x, position.y, position.z), base.translation, atol=0.1)

    messages = pytest.importorskip("buildrec_ros.msg")
    from rclpy.serialization import deserialize_message

    data = next(data for _, kind, data in records if kind == RESULT)
    assert deserialize_message(data, messages.RecognizedBuilding).time_ms == results[0].time_ms


def test_a_labels_file_is_the_ground_truth(folder, second, tmp_path, capsys):
    names = ["stretch_001", "stretch_001", "", None]
    labelled = [replace(photo, landmark=name) for photo, name in zip(second, names, strict=True)]
    write_labels(tmp_path / "labels.csv", labelled)
    options = "--labels", tmp_path / "labels.csv", "--pose-topic", "none"
    assert run("evaluate", folder / "map.db", folder / "second", *options) == 0
    assert "1 wrong acceptance" in capsys.readouterr().out


def test_a_drive_at_dusk_with_fresh_odometry_is_registered_and_added(street, folder, tmp_path):
    dusk = filmed(street, 4, 6, 2.0, DUSK, 2)
    restarted = [replace(f, map_from_camera=planar(-40, 7, 2) @ f.map_from_camera) for f in dusk]
    write_drive(tmp_path / "dusk", restarted, BASE_FROM_CAMERA, map_frame="odom")
    path = shutil.copy(folder / "map.db", tmp_path)
    assert run("add", path, tmp_path / "dusk") == 0
    database = Database(path)
    assert database.map_frame.frame_id == "map" and len(database.landmarks) == 1
    for view, photo in zip(list(database.views)[6:], dusk, strict=True):
        assert view.map_from_camera.distance_to(photo.map_from_camera)[0] < 0.1


def test_a_drive_that_is_nowhere_in_the_database_is_refused(folder, tmp_path, capsys):
    write_drive(tmp_path / "elsewhere", photos(3), map_frame="odom")
    path = shutil.copy(folder / "map.db", tmp_path / "map.db")
    assert run("add", path, tmp_path / "elsewhere") == 2
    assert "cannot be registered" in capsys.readouterr().err
    assert path.read_bytes() == (folder / "map.db").read_bytes()


@pytest.mark.parametrize("option", ["--tum", "--output-bag"])
def test_an_output_never_replaces_another_file(folder, tmp_path, capsys, option):
    (precious := tmp_path / "notes.txt").write_text("mine")
    assert run("recognize", folder / "map.db", folder / "second", option, precious) == 2
    assert "exists" in capsys.readouterr().err and precious.read_text() == "mine"


def test_a_table_of_landmarks_is_not_silently_ignored_for_other_sources(tmp_path, capsys):
    assert run("build", tmp_path, "-o", tmp_path / "db", "--landmarks", "places.csv") == 2
    assert "are for a bag" in capsys.readouterr().err
