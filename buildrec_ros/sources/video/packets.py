"""H.264 and H.265 in messages, from rclpy and from bags alike."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from buildrec_ros.arrays import Image
from buildrec_ros.sources.video.file import frame_pixels

FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
VIDEO_TYPES = {
    FFMPEG_PACKET: (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
        "uint8 flags\nbool is_bigendian\nuint8[] data"
    ),
    COMPRESSED_VIDEO: (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
}
"""The definitions of the types that exist for video alone."""
# The format names the codec or its encoder: h264, libx264, hevc_nvenc, "hevc;nv12;bgr8".
_CODECS = {"h264": r"[hx]\.?264", "hevc": r"[hx]\.?265|hevc"}

Picture = tuple[int, Callable[[], Image]]
"""A stamp in nanoseconds, and what gives the pixels."""


def as_compressed_image(message: Any, kind: str) -> Any:
    """A message of one of `VIDEO_TYPES`, with the fields of a CompressedImage."""
    if kind == FFMPEG_PACKET:
        return SimpleNamespace(header=message.header, format=message.encoding, data=message.data)
    header = SimpleNamespace(stamp=message.timestamp, frame_id=message.frame_id)
    return SimpleNamespace(header=header, format=message.format, data=message.data)


def video_codec(message: Any) -> str:
    """FFmpeg's name for the codec of a CompressedImage that holds video, or else ""."""
    text = getattr(message, "format", "").lower()
    return next((codec for codec, pattern in _CODECS.items() if re.search(pattern, text)), "")


class PacketDecoder:
    """Feed it every message of one topic, in order. Pictures start at the first key frame."""

    def __init__(self, codec: str) -> None:
        import av  # slow to import

        self._context: Any = av.CodecContext.create(codec, "r")
        self._context.thread_count = 1  # more threads hold pictures back
        self.started = False

    def decode(self, message: Any, stamp_ns: int) -> list[Picture]:
        """The pictures that this message completes. A damaged one completes none."""
        import av

        if not len(message.data):  # which would end the stream
            return []
        packet = av.Packet(bytes(message.data))
        packet.pts = stamp_ns
        return self._pictures(packet)

    def flush(self) -> list[Picture]:
        """The pictures that were held back for reordering, once the topic has ended."""
        return self._pictures(None)

    def _pictures(self, packet: Any) -> list[Picture]:
        import av

        pictures: list[Picture] = []
        with suppress(av.FFmpegError):
            for frame in self._context.decode(packet):
                self.started |= bool(frame.key_frame)
                if self.started and not frame.is_corrupt:
                    pictures.append((frame.pts or 0, partial(frame_pixels, frame)))
        return pictures
