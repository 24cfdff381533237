"""Starting, managing and stopping the node."""

import re
import signal
import subprocess
from collections import Counter

import numpy as np
import psutil
import pytest
from ros_support import change_state, image_message, node_command, running_node, set_parameters

# isort: split
from buildrec_ros.srv import LoadDatabase, Recognize
from sensor_msgs.msg import CompressedImage, Image

NOISE = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({}, "no database is given"),
        ({"database": "missing.db"}, "missing.db"),
        ({"database": "cut.db"}, "cut.db is cut short"),
        ({"database": "whole.db", "threads": -1}, "threads"),
    ],
)
def test_a_start_that_cannot_work_ends_with_one_line(parameters, cause, street_database, tmp_path):
    (tmp_path / "cut.db").write_bytes(street_database.read_bytes()[:5000])
    (tmp_path / "whole.db").symlink_to(street_database)
    if "database" in parameters:
        parameters = {**parameters, "database": tmp_path / parameters["database"]}
    done = subprocess.run(node_command(**parameters), capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_manager_can_cycle_a_busy_node_without_duplicates(street_database, tmp_path):
    with running_node(tmp_path / "missing.db", autostart=False, threads=1) as robot:
        assert not change_state(robot, "activate")
        assert not change_state(robot, "configure") and "missing.db" in robot.log
        assert not robot.call(LoadDatabase, "load_database").success
        assert "not configured" in robot.call(Recognize, "recognize").result.reason
        assert not robot.relocalize()[0].accepted

        assert set_parameters(robot, database=str(street_database)).successful
        assert change_state(robot, "configure") and change_state(robot, "activate")
        robot.show(NOISE)
        threads, endpoints = psutil.Process(robot.process.pid).num_threads(), count_endpoints(robot)
        assert set(endpoints.values()) == {1}
        for cycle in range(10):
            robot.send(image_message(NOISE))
            steps = ["cleanup", "configure"] * (cycle % 2)
            assert all(change_state(robot, step) for step in ["deactivate", *steps, "activate"])
        assert not change_state(robot, "configure")
        robot.wait(lambda: count_endpoints(robot) == endpoints)
        assert psutil.Process(robot.process.pid).num_threads() == threads

        assert change_state(robot, "deactivate")
        robot.wait(lambda: count_endpoints(robot)["image"] == 0)
        assert robot.diagnosis("recognition", lambda status: status.message == "not active")


def count_endpoints(robot):
    node, resolve = robot.node, robot.node.resolve_topic_name
    inputs = {t: node.count_subscribers(resolve(t)) for t in ("image", "camera_info")}
    outputs = {t: node.count_publishers(resolve(t)) for t in ("landmark", "initialpose")}
    return Counter(inputs | outputs)


def test_a_remapped_image_takes_compressed_along_and_ctrl_c_is_clean(street_database):
    with running_node(street_database, remap=["image:=front/image_raw"], threads=1) as robot:
        robot.publisher(CompressedImage, "front/image_raw/compressed")
        robot.publisher(Image, "front/image_raw").publish(image_message(NOISE))
        libraries = " ".join(each.path for each in psutil.Process(robot.process.pid).memory_maps())
        assert not re.search("/(sklearn|matplotlib|pycolmap|openvino)/", libraries)
        for _ in range(2):  # from the terminal, and again from ros2 launch
            robot.process.send_signal(signal.SIGINT)
        assert robot.process.wait(120) == 0
        assert "Traceback" not in robot.log and "Warning" not in robot.log
