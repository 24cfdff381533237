"""The two routes, pip and colcon, must ask for the same things."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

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


def test_every_ros_package_that_is_imported_is_declared():
    declared = {each.text for tag in ("depend", "exec_depend") for each in PACKAGE.iter(tag)}
    source = "".join(path.read_text() for path in (ROOT / "buildrec_ros" / "ros").rglob("*.py"))
    imported = set(re.findall(r"from (\w+)\.(?:msg|srv|action) import", source))
    assert imported - declared == {"buildrec_ros"}
