"""The two routes, pip and colcon, must ask for the same things."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

tomllib = pytest.importorskip("tomllib", reason="Python 3.10 cannot read TOML")

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGE = ElementTree.parse(ROOT / "package.xml")
ROSDEP_NAMES = {
    "opencv": "opencv-python-headless",
    "pil": "pillow",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def names(requirements):
    return {re.split("[<>=;]", each)[0] for each in requirements}


def test_both_routes_have_one_version():
    assert PACKAGE.findtext("version") == PROJECT["version"]


def test_rosdep_and_the_requirements_file_cover_pips_dependencies():
    keys = [each.text for each in PACKAGE.iter("exec_depend")]
    from_apt = {key.removeprefix("python3-") for key in keys if key.startswith("python3-")}
    lines = (ROOT / "config" / "requirements.txt").read_text().splitlines()
    from_pip = names(line for line in lines if not line.startswith("#"))
    assert {ROSDEP_NAMES.get(n, n) for n in from_apt} | from_pip == names(PROJECT["dependencies"])
    assert not any("opencv" in name for name in from_pip)


def test_neither_route_asks_arm_for_what_has_no_wheel_there():
    lines = (ROOT / "config" / "requirements.txt").read_text().splitlines()
    for route in PROJECT["dependencies"], [line for line in lines if not line.startswith("#")]:
        markers = {each.name: each.marker for each in map(Requirement, route) if each.marker}
        assert set(markers) == {"pyceres", "pycolmap"}
        for marker in markers.values():
            assert marker.evaluate({"platform_machine": "x86_64"})
            assert not marker.evaluate({"platform_machine": "aarch64"})


def test_every_ros_package_that_is_imported_is_declared():
    declared = {each.text for tag in ("depend", "exec_depend") for each in PACKAGE.iter(tag)}
    source = "".join(path.read_text() for path in (ROOT / "buildrec_ros" / "ros").rglob("*.py"))
    imported = set(re.findall(r"from (\w+)\.(?:msg|srv|action) import", source))
    assert imported - declared == {"buildrec_ros"}
