import subprocess
from dataclasses import fields

import pytest
import yaml
from ros_support import Robot, node_command

# isort: split
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python

from buildrec_ros.errors import InputError
from buildrec_ros.ros import launching
from buildrec_ros.ros.clients.client import connected
from buildrec_ros.ros.parameters import Parameters


def test_every_parameter_is_an_argument():
    assert {each.name for each in fields(Parameters)} < set(launching.ARGUMENTS)


def test_with_no_arguments_the_demo_starts_and_nothing_else_is_set():
    given = dict.fromkeys(launching.ARGUMENTS, "")
    assert launching.ros_arguments(given) == ["-p", 'database:="demo"']


def test_the_calibration_is_looked_for_beside_the_image():
    arguments = launching.ros_arguments({"image": "/front/image_rect/compressed"})
    assert "camera_info:=/front/camera_info" in arguments


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("threads", "1.5"),
        ("max_rate_hz", "fast"),
        ("rectified", "maybe"),
        ("camera_mounting", "[0, 0"),
        ("params_file", "missing.yaml"),
    ],
)
def test_a_wrong_argument_is_refused(name, text):
    with pytest.raises(InputError, match=f"{name} must be|no parameter file"):
        launching.ros_arguments({name: text})


def test_a_namespace_that_the_parent_has_pushed_is_not_doubled():
    assert launching.own_namespace({"namespace": "r1", "ros_namespace": "/r1"}) == ""
    assert launching.own_namespace({"namespace": "r1", "ros_namespace": "/fleet"}) == "r1"


def test_a_localiser_never_falls_back_on_the_demo_and_serves_a_map_if_given():
    assert launching.ros_arguments({"localize": "true"}) == ["-p", "localize:=true"]
    assert not launching.map_nodes({"map": ""})
    server, manager = launching.map_nodes({"map": "site.yaml", "use_sim_time": "True"})
    assert server["parameters"][0]["yaml_filename"] == "site.yaml"
    assert manager["parameters"][0]["node_names"] == [server["name"]]


def test_the_replay_gets_the_switches_that_are_on():
    given = {"rate": "2", "image_topic": "", "loop": "True", "every_frame": "false"}
    assert launching.replay_options(given) == ["--rate", "2", "--loop"]


def test_arguments_beat_every_section_of_a_parameter_file(tmp_path):
    sections = {
        "/**": {"ros__parameters": {"autostart": False, "threads": 3}},
        "/**/recognizer": {"ros__parameters": {"database": "file.db", "map_frame": "file"}},
    }
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(sections))
    typed = {
        "database": ("2024", "2024"),
        "map_frame": ("odom", "odom"),
        "camera_mounting": ("[0, 0, 1.2, 0, 0, 0, 1]", [0, 0, 1.2, 0, 0, 0, 1]),
        "max_rate_hz": ("1e-5", 1e-5),
        "use_sim_time": ("True", True),
        "threads": ("", 3),
    }
    given = {name: text for name, (text, _) in typed.items()}
    arguments = launching.ros_arguments({**given, "params_file": str(tmp_path / "p.yaml")})
    with (
        (tmp_path / "log").open("w+b") as log,
        connected("robot", "/launched") as client,
        subprocess.Popen(
            [*node_command(), *arguments, "-r", "__ns:=/launched"], stderr=log
        ) as node,
    ):
        try:
            values = Robot(client, node, log).call(GetParameters, "get_parameters", names=[*typed])
        finally:
            node.terminate()
    assert [*map(parameter_value_to_python, values.values)] == [v for _, v in typed.values()]
