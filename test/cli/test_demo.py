import os
import re
import signal
import subprocess
import sys

import cv2
import psutil
import pytest
import ros_support  # noqa: F401  (skips where ROS is absent)

from buildrec_ros.cli.main import main
from buildrec_ros.sources.bag.reader import Bag


@pytest.fixture(scope="module")
def start_demo(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache: #ü")

    def start(*arguments):
        return subprocess.Popen(
            [sys.executable, "-m", "buildrec_ros", "demo", *arguments],
            env={**os.environ, "XDG_CACHE_HOME": str(cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


def node_of(demo):
    """Once it has answered a frame."""
    next(line for line in demo.stdout if "in view:" in line)
    (node,) = psutil.Process(demo.pid).children()
    return node


def test_the_demo_drives_is_lost_finds_itself_and_saves_its_picture_and_bag(start_demo, tmp_path):
    with start_demo("-o", tmp_path / "demo.jpg", "--bag", tmp_path / "drive") as demo:
        output, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    frames, poses = map(
        int, re.search(r"(\d+) frames, 0 wrong names; (\d+) tracking", output).groups()
    )
    assert poses > frames / 2
    _, away, twin = (re.findall(r"node: (\w+)", leg) for leg in output.split("Kidnapped"))
    assert "lost" in away and away[-1] == twin[-1] == "tracking"
    assert float(re.search(r"worst ([\d.]+) cm", output)[1]) < 50
    assert cv2.imread(str(tmp_path / "demo.jpg")).shape == (900, 1600, 3)
    with Bag(tmp_path / "drive") as bag:
        assert bag.topics["/camera/image_raw/compressed"].count == frames
        assert bag.topics["/odom"].count == frames


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_stopping_the_demo_is_quiet_and_stops_the_node(start_demo, tmp_path, send, number):
    with start_demo("-o", tmp_path / "demo.jpg") as demo:
        node = node_of(demo)
        send(demo.pid, number)
        _, errors = demo.communicate()
    assert (demo.returncode, errors) == (130, "")
    assert not node.is_running()


def test_a_node_that_dies_ends_the_demo_with_one_line(start_demo, tmp_path):
    with start_demo("-o", tmp_path / "demo.jpg") as demo:
        node_of(demo).terminate()
        _, errors = demo.communicate()
    assert demo.returncode == 2
    assert re.fullmatch("buildrec: the node did not answer a frame; .*\n", errors)


@pytest.mark.parametrize(
    ("name", "cause"), [("demo.txt", "must end in"), ("no/demo.jpg", "folder")]
)
def test_a_picture_that_cannot_be_saved_is_refused_at_once(tmp_path, capsys, name, cause):
    assert main(["demo", "-o", str(tmp_path / name)]) == 2
    assert cause in capsys.readouterr().err
