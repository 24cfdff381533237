import re
from dataclasses import asdict, fields
from pathlib import Path

import pytest
import yaml

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from rclpy.parameter import Parameter

from buildrec_ros.ros.parameters import Parameters

ROOT = Path(__file__).parents[2]


def test_the_configuration_file_has_every_parameter_at_its_default():
    text = (ROOT / "config" / "recognizer.yaml").read_text()
    values = yaml.safe_load(text)["/**"]["ros__parameters"]
    # ROS cannot read an empty list, so the mounting stands there as a comment.
    assert {**values, "camera_mounting": ()} == asdict(Parameters())
    (example,) = re.findall(r"# camera_mounting: (.*)", text)
    assert Parameters(camera_mounting=tuple(yaml.safe_load(example)))


@pytest.mark.parametrize("spec", fields(Parameters), ids=lambda spec: spec.name)
def test_the_manual_has_each_parameter_with_its_default_and_range(spec):
    manual = (ROOT / "docs" / "node.md").read_text().partition("## Parameters")[2]
    (row,) = re.findall(rf"^\| `{spec.name}` \|(.*)", manual, re.MULTILINE)
    default, limits = (cell.strip(" `") for cell in row.split("|")[:2])
    assert (() if default == "unset" else yaml.safe_load(default)) == spec.default
    if spec.metadata["limits"]:
        assert limits == "{:g} to {:g}".format(*spec.metadata["limits"])


def test_whole_numbers_are_taken_for_real_ones():
    changes = {"max_rate_hz": 5, "camera_mounting": [0, 0, 1, 0, 0, 0, 1], "use_sim_time": True}
    updated = Parameters().updated(Parameter(name, value=v) for name, v in changes.items())
    assert updated == Parameters(max_rate_hz=5.0, camera_mounting=(0, 0, 1, 0, 0, 0, 1))


def test_an_unset_mounting_is_read_back_from_a_parameter_dump():
    assert Parameters().updated([Parameter("camera_mounting", value="null")]) == Parameters()
