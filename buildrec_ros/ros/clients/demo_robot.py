"""A simulated robot that shows the rendered street to the real node, over real topics."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from buildrec_ros.errors import BuildrecError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.msg import RecognizedBuilding, Track
from buildrec_ros.outputs.drive_writer import CAMERA_FRAME, info_fields, odometry_fields
from buildrec_ros.ros.clients.client import Client, connected
from buildrec_ros.ros.loopback import loopback_environment
from buildrec_ros.ros.messages import filled, image_message, to_stamp, to_transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, CAMERA, Shot
from buildrec_ros.simulation.story import Moment

PATIENCE_S = 120.0
SETTLE_S = 0.3
MOUNTING = [*BASE_FROM_CAMERA.translation.tolist(), *BASE_FROM_CAMERA.quaternion.tolist()]


def node_command(**parameters: object) -> list[str]:
    """The command that starts the node with these parameters. More ROS arguments may follow."""
    command = [sys.executable, "-m", "buildrec_ros.ros.main", "--ros-args"]
    for name, value in parameters.items():
        as_yaml = json.dumps(value, ensure_ascii=False, default=os.fspath)  # JSON is YAML
        command += ["-p", f"{name}:={as_yaml}"]
    return command


@contextmanager
def robot_with_node(database: Path) -> Iterator["Robot"]:
    """Start the node in a second process, and stop it afterwards.

    Both stay on loopback and in a namespace of their own, so no real robot hears a transform.
    """
    os.environ.update(loopback_environment())
    namespace = f"/buildrec_demo_{os.getpid()}"
    remaps = ["-r", f"__ns:={namespace}"]
    for topic in ("/clock", "/tf", "/tf_static"):
        remaps += ["-r", f"{topic}:={namespace}{topic}"]
    parameters = {"camera_mounting": MOUNTING, "use_sim_time": True, "localize": True}
    command = node_command(database=database, **parameters) + remaps
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            with connected("robot", ros_args=remaps) as client:
                yield Robot(client, process, log)
        finally:
            process.terminate()
            process.wait()  # after Ctrl-C, Popen itself would not wait


class Robot:
    """Sends each frame when the last one is answered, so a slow machine gives the same answers."""

    def __init__(self, client: Client, process: "subprocess.Popen[bytes]", log: IO[str]) -> None:
        self._client, self._process, self._log = client, process, log
        node = client.node
        self._results: list[RecognizedBuilding] = []
        self._tracks: list[Track] = []
        self._images = node.create_publisher(Image, "image", 1)
        self._odometry = node.create_publisher(Odometry, "odom", 10)
        info = node.create_publisher(CameraInfo, "camera_info", 1)
        node.create_subscription(RecognizedBuilding, "landmark", self._results.append, 10)
        node.create_subscription(Track, "track", self._tracks.append, 10)
        inputs = self._images, self._odometry, info, client.clock
        self._expect(lambda: all(each.get_subscription_count() for each in inputs), "start")
        client.pause(SETTLE_S)
        info.publish(CameraInfo(header=Header(frame_id=CAMERA_FRAME), **info_fields(CAMERA)))
        info.wait_for_all_acked(Duration(seconds=10))
        client.pause(SETTLE_S)

    def show(self, shot: Shot) -> Moment:
        """Publish a frame at its own time, and wait for the node's answer."""
        time_ns = shot.photo.stamp_ns or 0
        header = Header(stamp=to_stamp(time_ns), frame_id=CAMERA_FRAME)
        self._tracks.clear()
        self._client.set_time(time_ns)
        assert shot.photo.odom_from_base
        self._odometry.publish(odometry_message(shot.photo.odom_from_base, time_ns))
        self._images.publish(image_message(shot.photo.load(), header))
        self._expect(
            lambda: (
                self._results and self._tracks and self._tracks[-1].header.stamp == header.stamp
            ),
            "answer a frame",
        )
        result, track = self._results.pop(), self._tracks[-1]
        pose = None if track.state == Track.LOST else to_transform(track.pose.pose)
        return Moment(shot, track.state, result.landmark_id, pose)

    def _expect(self, done: Callable[[], object], what: str) -> None:
        self._client.wait(lambda: done() or self._process.poll() is not None, PATIENCE_S)
        if not done():
            self._log.seek(0)
            last_words = self._log.read().strip().rpartition("\n")[2]
            raise BuildrecError(f"the node did not {what}; it last said: {last_words or 'nothing'}")


def odometry_message(odom_from_base: Transform, time_ns: int) -> Odometry:
    return filled(Odometry(), odometry_fields(time_ns, odom_from_base))
