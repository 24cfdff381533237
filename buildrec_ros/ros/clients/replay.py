"""Publishing a bag's camera, transforms, odometry and GPS with simulated time."""

import array
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from rclpy.exceptions import NameValidationException
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import Header

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import RECTIFIED
from buildrec_ros.msg import RecognizedBuilding
from buildrec_ros.ros.clients.client import POLL_S, Client, connected
from buildrec_ros.ros.messages import to_stamp
from buildrec_ros.sources.bag.fixes import find_gps_topic
from buildrec_ros.sources.bag.reader import TF_MESSAGE, Bag, Record
from buildrec_ros.sources.bag.rig import DEFAULT_MAP_FRAME, find_odometry_topic
from buildrec_ros.sources.bag.topics import (
    COMPRESSED_IMAGE,
    IMAGE,
    find_camera,
    named_topic,
    of_other_robots,
    topics_of,
)
from buildrec_ros.sources.calibration import is_rectified
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import frame_name
from buildrec_ros.sources.video.packets import VIDEO_TYPES

ANSWER_TIMEOUT_S = 10.0
MAX_PAUSE_NS = 10 * 10**9
SETTLE_S = 0.5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Playback:
    """The options of `buildrec replay`."""

    image_topic: str
    camera_info_topic: str
    also: Sequence[str]
    namespace: str
    rate: float
    every_frame: bool
    drop_map_tf: bool
    loop: bool
    wait_s: float


def replay(bag: Bag, playback: Playback) -> int:
    """Play the bag and return the number of frames published."""
    try:
        with connected("buildrec_replay", playback.namespace) as client:
            player = _Player(client, bag, playback)
            player.wait_for_subscriber()
            frames = player.play()
            while playback.loop:
                frames += player.play()
            client.pause(SETTLE_S)  # a reliable writer's last samples die with it
            return frames
    except NameValidationException as error:
        raise InputError(" ".join(str(error).split()).rstrip(" ^")) from None


class _Player:
    """Publishes the node's inputs under their recorded names and under its default ones.

    Other topics are left out unless asked for: a robot's bag may hold commands that would drive it.
    """

    def __init__(self, client: Client, bag: Bag, playback: Playback) -> None:
        self._client, self._bag, self._playback = client, bag, playback
        self._image, self._info = find_camera(bag, playback.image_topic, playback.camera_info_topic)
        compressed = bag.topics[self._image].type != IMAGE
        aliases = {self._image: ["image/compressed" if compressed else "image"]}
        if self._info:
            aliases[self._info] = ["camera_info"]
        others = of_other_robots(bag, self._image) - {self._info, *playback.also}
        bag.topics = {name: each for name, each in bag.topics.items() if name not in others}
        for topic in topics_of(bag, [TF_MESSAGE]):
            aliases[topic] = ["tf_static" if topic.endswith("_static") else "tf"]
        if odometry := find_odometry_topic(bag):
            aliases[odometry.topic] = ["odom"]
        for topic in find_gps_topic(bag, ""):
            aliases[topic] = ["gps/fix"]
        every_type = {topic.type for topic in bag.topics.values()}
        extra = [named_topic(bag, name, every_type, "messages") for name in playback.also]
        topics = {*aliases, *extra} - {"/clock"}
        self._publishers = {
            topic: publishers
            for topic in sorted(topics)
            if (publishers := self._advertise(topic, aliases.get(topic, [])))
        }
        self._answers: list[RecognizedBuilding] = []
        if playback.every_frame:
            client.node.create_subscription(
                RecognizedBuilding, "landmark", self._answers.append, 10
            )

    def wait_for_subscriber(self) -> None:
        cameras = self._publishers[self._image]
        if not self._client.wait(
            lambda: any(each.get_subscription_count() for each in cameras), self._playback.wait_s
        ):
            names = " or ".join(each.topic_name for each in cameras)
            if self._playback.every_frame:
                raise InputError(f"nobody subscribes to {names}: start the node first")
            log.warning("nobody subscribes to %s; playing all the same", names)
        self._client.pause(SETTLE_S)

    def play(self) -> int:
        """Once through the bag."""
        first_ns = next(self._bag.records(self._publishers), Record("", "", 0, b"")).time_ns
        self._client.set_time(first_ns)
        # A calibration that was recorded just after the first frame is that frame's too.
        if self._info and (info := next(self._bag.records([self._info]), None)):
            self._publish(info)
            self._client.pause(5 * POLL_S)
        frames, now_ns, due_s = 0, first_ns, time.monotonic()
        for record in self._bag.records(self._publishers):
            if not self._playback.every_frame:
                due_s += min(record.time_ns - now_ns, MAX_PAUSE_NS) / 1e9 / self._playback.rate
                self._run_clock(record.time_ns, due_s)
            now_ns = record.time_ns
            self._client.set_time(now_ns)
            self._answers.clear()
            if self._publish(record) and record.topic == self._image:
                frames += 1
                if self._playback.every_frame and not self._client.wait(
                    lambda: self._answers, ANSWER_TIMEOUT_S
                ):
                    log.warning("the node did not answer frame %d", frames)
        return frames

    def _run_clock(self, until_ns: int, due_s: float) -> None:
        """Let simulated time run so that it reaches `until_ns` when the wall clock is `due_s`."""
        while (left_s := due_s - time.monotonic()) > POLL_S:
            self._client.set_time(until_ns - int(left_s * self._playback.rate * 1e9))
            time.sleep(POLL_S)
        time.sleep(max(left_s, 0))

    def _publish(self, record: Record) -> bool:
        try:
            data = bytes(self._bag.cdr(record))
            for publisher in self._publishers[record.topic]:
                publisher.publish(self._as_needed(record, data, publisher))
        except (InputError, RuntimeError) as error:  # a message that cannot be read
            log.warning("%s", error)
            return False
        return True

    def _as_needed(self, record: Record, data: bytes, publisher: Publisher) -> bytes:
        if record.type in VIDEO_TYPES:
            packet = self._bag.decode(record)
            stamp = to_stamp(stamp_ns(packet.header.stamp))
            header = Header(stamp=stamp, frame_id=packet.header.frame_id)
            payload = array.array("B", bytes(packet.data))
            return serialize_message(
                CompressedImage(header=header, format=packet.format, data=payload)
            )
        if record.type == TF_MESSAGE and self._playback.drop_map_tf:
            tf = deserialize_message(data, publisher.msg_type)
            tf.transforms = [
                each
                for each in tf.transforms
                if frame_name(each.header.frame_id) != DEFAULT_MAP_FRAME
            ]
            return serialize_message(tf)
        # Under the name `image`, only their CameraInfo can say that images are rectified.
        is_alias = publisher.topic_name == self._client.node.resolve_topic_name("camera_info")
        if record.topic == self._info and is_alias and is_rectified(self._image):
            info = deserialize_message(data, publisher.msg_type)
            info.distortion_model = RECTIFIED
            return serialize_message(info)
        return data

    def _advertise(self, topic: str, aliases: Sequence[str]) -> list[Publisher]:
        kind, node = self._bag.topics[topic].type, self._client.node
        kind = COMPRESSED_IMAGE if kind in VIDEO_TYPES else kind
        module, _, name = kind.replace("/", ".").rpartition(".")
        try:
            message_type = getattr(import_module(module), name)
        except (ImportError, AttributeError):
            log.warning("%s is left out, since %s is not installed", topic, kind)
            return []
        qos = QoSProfile(depth=10)
        if topic.endswith("tf_static"):
            qos = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        names = {node.resolve_topic_name(each) for each in ("/" + topic.lstrip("/"), *aliases)}
        return [node.create_publisher(message_type, each, qos) for each in sorted(names)]
