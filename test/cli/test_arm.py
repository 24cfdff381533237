"""What a 64-bit Arm machine has: every dependency but pycolmap and pyceres."""

import pkgutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from photo_support import save_landmarks

import buildrec_ros
from buildrec_ros.cli.main import main

SOLVING = "buildrec_ros.mapping.reconstruction", "buildrec_ros.mapping.survey"


@pytest.fixture
def on_arm(monkeypatch, tmp_path):
    for name in [name for name in sys.modules if name.startswith(SOLVING)]:
        monkeypatch.delitem(sys.modules, name)
    for name in "pycolmap", "pyceres":
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.chdir(tmp_path)
    save_landmarks(tmp_path / "photos", "ab")
    (tmp_path / "model/images").mkdir(parents=True)
    for name in "cameras.txt", "images.txt":
        (tmp_path / "model" / name).touch()


@pytest.mark.parametrize(
    "words",
    ["map photos", "build model", "build photos --method vocabulary-tree --set regions=both"],
)
def test_what_needs_them_says_so_in_one_line(on_arm, tmp_path, capsys, words):
    assert main([*words.split(), "-o", "a.db"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "which exists for x86-64 alone" in line
    assert not (tmp_path / "a.db").exists()


def test_every_module_but_those_that_work_out_poses_loads_without_them():
    extras = {"buildrec_ros.ros.": "rclpy", "buildrec_ros.features.dinov2": "openvino"}
    absent = [module for module, needed in extras.items() if not find_spec(needed)]
    names = [
        module.name
        for module in pkgutil.walk_packages(buildrec_ros.__path__[:1], "buildrec_ros.")
        if not module.name.startswith((*SOLVING, *absent, "buildrec_ros._"))
    ]
    assert "buildrec_ros.cli.map" in names
    code = f"import sys; sys.modules.update(pycolmap=None, pyceres=None); import {', '.join(names)}"
    subprocess.run([sys.executable, "-c", code], check=True)
