"""The real node in a second process, and a robot that talks to it. The tests use these too."""

import array
import itertools
import os
import signal
import subprocess
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import cv2
import numpy as np
from buildrec_ros.action import Relocalize
from buildrec_ros.msg import RecognizedBuilding
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped
from rclpy.action import ActionClient
from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from buildrec_ros.outputs.drive_writer import transform_fields
from buildrec_ros.ros import messages
from buildrec_ros.ros.clients.client import connected
from buildrec_ros.ros.clients.demo_robot import node_command
from buildrec_ros.ros.loopback import loopback_environment

PATIENCE_S = 120
RATE_HZ = 30
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_rng = np.random.default_rng(0)


def as_a_camera_driver():
    """Keep DDS on this machine, with the shared memory that large images need."""
    profile = Path(__file__).parents[2] / "config" / "fastdds.xml"
    os.environ.update(loopback_environment(), FASTRTPS_DEFAULT_PROFILES_FILE=str(profile))


@contextmanager
def running_node(database, remap=(), **parameters):
    """Yields a Robot. The node gets a namespace of its own, and Ctrl-C at the end."""
    namespace = f"/robot_{uuid.uuid4().hex[:8]}"
    command = node_command(database=database, **parameters)
    for rule in (f"__ns:={namespace}", *remap):
        command += ["-r", rule]
    with TemporaryFile() as log, connected("robot", namespace) as client:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            yield Robot(client, process, log)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(PATIENCE_S)
            finally:
                process.kill()


class Robot:
    """`node` is its own rclpy node, in the recognizer's namespace."""

    def __init__(self, client, process, log):
        self.node, self.process = client.node, process
        self._client, self._log, self.set_time = client, log, client.set_time
        self.images = None  # the camera's topic, if it is remapped
        self._publishers, self._services = {}, {}
        self.action = ActionClient(self.node, Relocalize, "recognizer/relocalize")
        self.heard = defaultdict(list)
        self.results = self.listen(RecognizedBuilding, "landmark")
        self.listen(DiagnosticArray, "/diagnostics")

    @property
    def log(self):
        return os.pread(self._log.fileno(), 2**20, 0).decode()

    def wait(self, done):
        """Spin until `done` returns something true, and return that."""
        outcome = None

        def check():
            nonlocal outcome
            assert self.process.poll() is None, f"the node has ended:\n{self.log}"
            outcome = done()
            return outcome

        assert self._client.wait(check, PATIENCE_S), f"waited in vain:\n{self.log}"
        return outcome

    def deliver(self, topic, message, qos=10):
        """Publish a message. A topic's first is waited for, as the node may not be matched yet."""
        is_new = topic not in self._publishers
        publisher = self.publisher(type(message), topic, qos)
        self.spin(0.1 * is_new)
        publisher.publish(message)
        if is_new:
            publisher.wait_for_all_acked(Duration(seconds=10))

    def spin(self, seconds):
        self._client.pause(seconds)

    def listen(self, message_type, topic):
        """The list to which the topic's messages are added, once the node publishes it."""
        if topic not in self.heard:
            received = self.heard[topic].append
            subscription = self.node.create_subscription(message_type, topic, received, 100)
            self.wait(subscription.get_publisher_count)
        return self.heard[topic]

    def publisher(self, message_type, topic, qos=10):
        """The topic's publisher, once the node subscribes to it."""
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(message_type, topic, qos)
        self.wait(self._publishers[topic].get_subscription_count)
        return self._publishers[topic]

    def relocalize(self, timeout_s=0.0):
        """Returns the goal's handle, future result and feedback, once the node works on it."""
        feedback = []
        self.wait(self.action.server_is_ready)
        sent = self.action.send_goal_async(
            Relocalize.Goal(timeout_s=timeout_s), lambda message: feedback.append(message.feedback)
        )
        self.wait(lambda: sent.done() and (feedback or not sent.result().accepted))
        goal = sent.result()
        return goal, goal.accepted and goal.get_result_async(), feedback

    def start_call(self, service_type, name, **fields):
        if name not in self._services:
            self._services[name] = self.node.create_client(service_type, f"recognizer/{name}")
        self.wait(self._services[name].service_is_ready)
        return self._services[name].call_async(service_type.Request(**fields))

    def call(self, service_type, name, **fields):
        future = self.start_call(service_type, name, **fields)
        self.wait(future.done)
        return future.result()

    def send(self, frame, topic=None):
        self.publisher(type(frame), topic or self.images or topic_of(frame)).publish(frame)

    def show(self, frame, topic=None):
        """Publish pixels or an image message, and return the node's answer."""
        frame = image_message(frame) if isinstance(frame, np.ndarray) else frame
        known = len(self.results)
        self.send(frame, topic)
        return self.result_for(frame, known)

    def result_for(self, frame, start=0):
        return self.wait(lambda: [r for r in self.results[start:] if r.header == frame.header])[0]

    def ticks(self, seconds):
        """Count a camera's frames as they fall due, spinning between them."""
        due_s = started_s = time.monotonic()
        for number in itertools.count():
            if due_s > started_s + seconds:
                return
            assert self.process.poll() is None, f"the node has ended:\n{self.log}"
            yield number
            due_s = max(due_s + 1 / RATE_HZ, time.monotonic())
            self.spin(max(due_s - time.monotonic(), 0.002))

    def diagnosis(self, part, fits=lambda status: True):
        """The next status of that part that fits, and its values as a dict."""
        name = f"{self.node.get_namespace()[1:]}/recognizer: {part}"
        reports = self.heard["/diagnostics"]
        self.spin(0.05)
        reports.clear()
        status, *_ = self.wait(
            lambda: [s for r in reports for s in r.status if s.name == name and fits(s)]
        )
        return status, {pair.key: pair.value for pair in status.values}


def topic_of(frame):
    return "image" if isinstance(frame, Image) else "image/compressed"


def header(stamp_ns=None, frame_id="camera_optical"):
    return Header(
        stamp=messages.to_stamp(time.time_ns() if stamp_ns is None else stamp_ns), frame_id=frame_id
    )


def exposures(pixels, count=12):
    """More than the node remembers, so that going round them is no frozen camera."""
    return [with_noise(pixels) for _ in range(count)]


def with_noise(pixels):
    """As a live sensor would give them again."""
    return cv2.add(pixels, _rng.integers(0, 2, pixels.shape, np.uint8))


def image_message(pixels, stamp_ns=None, frame_id="camera_optical"):
    return messages.image_message(pixels, header(stamp_ns, frame_id))


def compressed_message(pixels, stamp_ns=None, codec="jpeg"):
    data = cv2.imencode(f".{codec}", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90] * (codec == "jpeg"))[1]
    return CompressedImage(
        header=header(stamp_ns), format=codec, data=array.array("B", data.tobytes())
    )


def tf_message(parent, child, pose, stamp_ns=0):
    from tf2_msgs.msg import TFMessage  # the ROS wheels lack it

    fields = transform_fields(stamp_ns, parent, child, pose)
    return TFMessage(transforms=[messages.filled(TransformStamped(), fields)])


def camera_info(camera):
    return CameraInfo(
        width=camera.width,
        height=camera.height,
        distortion_model=camera.model,
        d=list(camera.distortion),
        k=camera.matrix.ravel(),
    )
