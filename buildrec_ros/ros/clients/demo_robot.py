"""A simulated robot that shows the rendered street to the real node, over real topics."""

import array
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import IO

from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from rclpy.duration import Duration
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from buildrec_ros.action import Relocalize
from buildrec_ros.errors import BuildrecError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.outputs.drive_writer import CAMERA_FRAME, image_fields, info_fields
from buildrec_ros.ros.clients.client import Client, connected
from buildrec_ros.ros.loopback import loopback_environment
from buildrec_ros.ros.messages import to_stamp, to_transform
from buildrec_ros.simulation import BASE_FROM_CAMERA, CAMERA, Shot
from buildrec_ros.simulation.story import Answer, Recovery, Seed
from buildrec_ros.sources.frames import stamp_ns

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

    Both stay on loopback and in a namespace of their own, so no real localizer hears a seed.
    """
    os.environ.update(loopback_environment())
    namespace = f"/buildrec_demo_{os.getpid()}"
    remaps = ["-r", f"__ns:={namespace}", "-r", f"/clock:={namespace}/clock"]
    command = node_command(database=database, camera_mounting=MOUNTING, use_sim_time=True) + remaps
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
        self._frame_s: deque[float] = deque(maxlen=15)
        node = client.node
        self._results: list[RecognizedBuilding] = []
        self._seeds: list[PoseWithCovarianceStamped] = []
        self._images = node.create_publisher(Image, "image", 1)
        info = node.create_publisher(CameraInfo, "camera_info", 1)
        node.create_subscription(RecognizedBuilding, "landmark", self._results.append, 10)
        node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._seeds.append, 10)
        self._action = ActionClient(node, Relocalize, "recognizer/relocalize")
        self._expect(
            lambda: (
                all(each.get_subscription_count() for each in (self._images, info, client.clock))
                and self._action.server_is_ready()
            ),
            "start",
        )
        client.pause(SETTLE_S)
        info.publish(CameraInfo(header=Header(frame_id=CAMERA_FRAME), **info_fields(CAMERA)))
        info.wait_for_all_acked(Duration(seconds=10))
        client.pause(SETTLE_S)

    def show(self, shot: Shot) -> Answer:
        """Publish a frame at its own time, and wait for the node's answer."""
        started, time_ns = time.monotonic(), shot.photo.stamp_ns or 0
        self._client.set_time(time_ns)
        fields = image_fields(shot.photo.load())
        fields["data"] = array.array("B", fields["data"].tobytes())
        header = Header(stamp=to_stamp(time_ns), frame_id=CAMERA_FRAME)
        self._images.publish(Image(header=header, **fields))
        self._expect(lambda: self._results, "answer a frame")
        self._frame_s.append(time.monotonic() - started)
        result = self._results.pop()
        return Answer(
            shot,
            result.status,
            result.landmark_id,
            result.posterior,
            tuple(each.landmark_id for each in result.candidates if each.verified),
            to_transform(result.base_pose.pose) if result.has_base_pose else None,
        )

    def relocalize(self, shots: Sequence[Shot]) -> Recovery:
        """Call the action, show all the frames, and gather what comes on `initialpose`."""
        # The timeout is in wall time, and must leave room for every frame on a slow machine too.
        timeout_s = 2 * len(shots) * median(self._frame_s or [0.0]) + (
            90 if shots[0].visible else 1
        )
        self._client.set_time(shots[0].photo.stamp_ns or 0)
        feedback: list[Relocalize.Feedback] = []
        sent = self._action.send_goal_async(Relocalize.Goal(timeout_s=timeout_s), feedback.append)
        self._expect(sent.done, "accept the goal")
        outcome = sent.result().get_result_async()
        self._client.wait(lambda: feedback, SETTLE_S)
        answers = [self.show(shot) for shot in shots]
        self._expect(outcome.done, "end the action")
        result = outcome.result().result
        self._expect(lambda: self._seeds or not result.success, "publish its seed")
        stamps, seeds = [answer.shot.photo.stamp_ns for answer in answers], []
        while self._seeds:
            message = self._seeds.pop(0)
            index, pose = (
                stamps.index(stamp_ns(message.header.stamp)),
                to_transform(message.pose.pose),
            )
            seeds.append(
                Seed(index + 1, pose, *pose.distance_to(answers[index].shot.map_from_base))
            )
        return Recovery(answers, seeds, result.message)

    def _expect(self, done: Callable[[], object], what: str) -> None:
        self._client.wait(lambda: done() or self._process.poll() is not None, PATIENCE_S)
        if not done():
            self._log.seek(0)
            last_words = self._log.read().strip().rpartition("\n")[2]
            raise BuildrecError(f"the node did not {what}; it last said: {last_words or 'nothing'}")


def odometry_message(odom_from_base: Transform, time_ns: int) -> Odometry:
    header = Header(stamp=to_stamp(time_ns), frame_id="odom")
    message = Odometry(header=header, child_frame_id="base_footprint")
    p, q = message.pose.pose.position, message.pose.pose.orientation
    p.x, p.y, p.z = odom_from_base.translation.tolist()
    q.x, q.y, q.z, q.w = odom_from_base.quaternion.tolist()
    return message
