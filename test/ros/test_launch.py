"""The launch files, where ros2 launch and this package are installed. See also test_launching."""

import shutil
import signal
import subprocess
import uuid
from contextlib import contextmanager
from tempfile import TemporaryFile

import pytest
from ros_support import Robot, compressed_message

# isort: split
from sensor_msgs.msg import CameraInfo

from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.ros.clients.client import connected
from buildrec_ros.simulation import drive

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")


@contextmanager
def launched(file, *arguments):
    namespace = f"robot_{uuid.uuid4().hex[:8]}"
    command = ["ros2", "launch", "-n", "buildrec_ros", file, f"namespace:={namespace}", *arguments]
    with (
        TemporaryFile() as log,
        connected("robot", namespace) as client,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield Robot(client, process, log)
        finally:
            process.send_signal(signal.SIGINT)


def test_with_no_database_it_starts_on_the_demos_and_says_so(street, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with launched("recognizer.launch.py", "image:=camera/image_raw") as robot:
        robot.publisher(CameraInfo, "camera/camera_info")
        frame = compressed_message(street.render(street.view_of(street.known[0])))
        assert robot.show(frame, "camera/image_raw/compressed").landmark_id == "bakery"
        assert "the demo's database" in robot.log


def test_a_bag_is_played_into_the_node(street, street_database, tmp_path):
    write_drive(tmp_path / "bag", [shot.photo for shot in drive(street, frames=3)])
    arguments = f"bag:={tmp_path / 'bag'}", f"database:={street_database}", "loop:=true"
    with launched("replay.launch.py", *arguments) as robot:
        robot.wait(lambda: any(result.has_camera_pose for result in robot.results))
