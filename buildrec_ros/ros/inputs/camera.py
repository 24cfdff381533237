"""The camera's topics: the newest frame, raw or compressed, and the newest calibration."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from buildrec_ros.arrays import Image as Pixels
from buildrec_ros.ros.inputs.subscriptions import Gate, MatchedSubscription
from buildrec_ros.ros.internals import numbered
from buildrec_ros.ros.messages import to_stamp
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.frames import decode_frame, stamp_ns
from buildrec_ros.sources.video.packets import PacketDecoder, Picture, video_codec
from buildrec_ros.tracking.timeline import MAX_LATENESS_NS

SUFFIX = "/compressed"
VIDEO_DEPTH = 300  # a picture needs every packet since the last key frame


@dataclass
class _Stream:
    """What was last heard on one image topic."""

    heard_s: float = -math.inf
    stamp_ns: int = 0
    sequence: int | None = None


@dataclass
class FrameCounts:
    """`dropped` were replaced by a newer frame or lost on the way; `late` came out of order."""

    dropped: int = 0
    late: int = 0
    waiting_since_s: float = field(default_factory=time.monotonic)


class CameraInput:
    """Calls `on_frame` with each frame that the node has time for."""

    def __init__(
        self,
        node: Node,
        parameters: Callable[[], Parameters],
        on_frame: Callable[[Header, Callable[[], Pixels]], None],
    ) -> None:
        self.counts = FrameCounts()
        self._node, self._parameters, self._on_frame = node, parameters, on_frame
        self._info: CameraInfo | None = None
        self._info_topic = MatchedSubscription(
            node, CameraInfo, "camera_info", lambda _: None, Gate(is_open=False), latched=True
        )
        self._gate = Gate(is_open=True)
        self._rest = node.create_timer(
            1.0, self._end_rest, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )
        self._rest.cancel()
        self._topics = {
            kind: MatchedSubscription(
                node, message_type, topic, numbered(partial(self._receive, kind)), self._gate
            )
            for kind, (message_type, topic) in image_topics(node).items()
        }
        self._streams = {"raw": _Stream(), "compressed": _Stream()}
        self._duplicated = False
        self._decoders: dict[str, PacketDecoder] = {}
        self.follow()

    @property
    def info(self) -> CameraInfo | None:
        """The newest CameraInfo, however old. It is never paired with a frame."""
        self._info = self._info_topic.newest() or self._info
        return self._info

    @property
    def image_topics(self) -> list[MatchedSubscription]:
        """Those that are listened to."""
        return [topic for topic in self._topics.values() if topic.subscription is not None]

    @property
    def silent_s(self) -> float:
        """For how long the node has been ready for a frame and got none."""
        return time.monotonic() - self.counts.waiting_since_s if self._gate.is_open else 0.0

    def follow(self) -> None:
        """Adapt to the publishers and parameters of the moment."""
        parameters = self._parameters()
        _ = self.info  # a new subscription would lose one that waits
        self._info_topic.follow()
        if self.silent_s > parameters.camera_timeout_s:
            self._duplicated = False
        for kind, topic in self._topics.items():
            spare = self._duplicated and kind == "compressed"
            if parameters.image_transport == kind or (
                parameters.image_transport == "auto" and not spare
            ):
                topic.follow()
            else:
                topic.close()
                self._streams[kind] = _Stream()
        if not self._gate.is_open and self._rest_ns() < self._rest.timer_period_ns:
            self._end_rest()

    def close(self) -> None:
        for topic in (self._info_topic, *self._topics.values()):
            topic.close()
        self._node.destroy_timer(self._rest)

    def _receive(self, kind: str, frame: Any, sequence: int | None) -> None:
        stream = self._streams[kind]
        if sequence and stream.sequence and self._topics[kind].publishers == 1:
            self.counts.dropped += max(0, sequence - stream.sequence - 1)
        stream.heard_s, stream.sequence = time.monotonic(), sequence
        stream.stamp_ns = stamp_ns(frame.header.stamp)
        if self._is_duplicate(stream):
            self._duplicated = True
            return
        header = frame.header
        load: Callable[[], Pixels] = partial(decode_frame, frame)
        if codec := video_codec(frame):
            stream.sequence = None
            if not (picture := self._newest_picture(codec, frame, self._topics[kind])):
                return
            header.stamp, load = to_stamp(picture[0]), picture[1]
        if rest_ns := self._rest_ns():
            self._gate.is_open = False
            self._rest.timer_period_ns = rest_ns
            self._rest.reset()
        self._on_frame(header, load)
        self.counts.waiting_since_s = time.monotonic()

    def _newest_picture(
        self, codec: str, packet: Any, topic: MatchedSubscription
    ) -> Picture | None:
        topic.depth = VIDEO_DEPTH
        if codec not in self._decoders:
            self._decoders[codec] = PacketDecoder(codec)
        newest = None
        for each in (packet, *topic.waiting()):
            for picture in self._decoders[codec].decode(each, stamp_ns(each.header.stamp)):
                self.counts.dropped += newest is not None
                newest = picture
        return newest

    def _is_duplicate(self, stream: _Stream) -> bool:
        """image_transport offers each frame on both topics. The raw one is then kept."""
        other = next(each for each in self._streams.values() if each is not stream)
        return (
            stream.stamp_ns != 0
            and 0 <= other.stamp_ns - stream.stamp_ns < MAX_LATENESS_NS
            and stream.heard_s - other.heard_s < self._parameters().camera_timeout_s
        )

    def _rest_ns(self) -> int:
        rate_hz = self._parameters().max_rate_hz
        return round(1e9 / max(rate_hz, 1e-6)) if rate_hz else 0

    def _end_rest(self) -> None:
        self._rest.cancel()
        self._gate.is_open = True
        self.counts.waiting_since_s = time.monotonic()


def image_topics(node: Node) -> dict[str, tuple[type, str]]:
    """The compressed topic follows a remapping of `image`, unless it has one of its own."""
    image, compressed = node.resolve_topic_name("image"), "image" + SUFFIX
    if image.endswith(SUFFIX):
        return {"compressed": (CompressedImage, "image")}
    if node.resolve_topic_name(compressed) == node.resolve_topic_name(compressed, only_expand=True):
        compressed = image + SUFFIX
    return {"raw": (Image, "image"), "compressed": (CompressedImage, compressed)}
