"""Streaming the messages of a ROS 1 or ROS 2 bag, with no ROS installed."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.files import METADATA
from buildrec_ros.sources.bag.storage import describe, open_storage
from buildrec_ros.sources.video.packets import VIDEO_TYPES, as_compressed_image

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_OLD_TYPES = {"tf/msg/tfMessage": TF_MESSAGE}
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    count: int


@dataclass(frozen=True)
class Record:
    """A serialized message. `time_ns` is when it was recorded, not its header's stamp."""

    topic: str
    type: str
    time_ns: int
    data: bytes


@cache
def standard_types() -> Typestore:
    """The common messages, whose layout is the same in every release of ROS 2."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for kind, definition in VIDEO_TYPES.items():
        store.register(get_types_from_msg(definition, kind))
    return store


class Bag:
    """An open bag: a folder or one file. `topics` has those with at least one message."""

    def __init__(self, path: str | PathLike[str]) -> None:
        given = Path(path)
        self.path = given.parent if given.name == METADATA else given
        with ExitStack() as stack:
            self._readers = open_storage(self.path, stack)
            self._stack = stack.pop_all()
        self._is_ros1 = isinstance(self._readers[0], rosbag1.Reader)
        self._damage_told = False
        self.topics: dict[str, Topic] = {}
        for connection in (each for reader in self._readers for each in reader.connections):
            name, count = str(connection.topic), connection.msgcount
            if isinstance(count, int) and count > 0:
                before = self.topics[name].count if name in self.topics else 0
                kind = _OLD_TYPES.get(str(connection.msgtype), str(connection.msgtype))
                self.topics[name] = Topic(name, kind, before + count)

    @property
    def duration_ns(self) -> int:
        return max(r.end_time for r in self._readers) - min(r.start_time for r in self._readers)

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of these topics in the order recorded, as far as they can be read."""
        found = False
        for reader in self._readers:
            chosen = [c for c in reader.connections if c.topic in topics and c.topic in self.topics]
            try:
                for connection, time_ns, data in reader.messages(chosen) if chosen else ():
                    topic = self.topics[connection.topic]
                    found = True
                    # A damaged sqlite3 file may hold a value of any type.
                    blob = data if isinstance(data, bytes) else b""
                    yield Record(topic.name, topic.type, int(time_ns), blob)
            except Exception as error:
                fault = f"bag {self.path} is damaged or cut short ({describe(error)})"
                if not found:
                    raise InputError(fault) from None
                if not self._damage_told:
                    logging.getLogger(__name__).warning("%s; using its readable part", fault)
                self._damage_told = True

    def first(self, topic: str) -> Any:
        """The first message of a topic that can be decoded."""
        fault = InputError(f"bag {self.path} lacks the messages that it lists for {topic}")
        for record in self.records([topic]):
            try:
                return self.decode(record)
            except InputError as error:
                fault = error
        raise fault

    def decode(self, record: Record) -> Any:
        """A standard message, with the fields of ROS 2 whichever ROS recorded it."""
        data = self.cdr(record)
        try:
            message = standard_types().deserialize_cdr(data, record.type)
        except Exception as error:
            raise self._unreadable(record, error) from None
        return as_compressed_image(message, record.type) if record.type in VIDEO_TYPES else message

    def cdr(self, record: Record) -> bytes:
        """The message as ROS 2 sends it."""
        if not self._is_ros1:
            return record.data
        try:
            return bytes(standard_types().ros1_to_cdr(record.data, record.type))
        except Exception as error:
            raise self._unreadable(record, error) from None

    def _unreadable(self, record: Record, error: Exception) -> InputError:
        cause = describe(error)
        if record.data.startswith(_ZSTD_MAGIC):
            cause = f"it is compressed, so name the bag's folder, which needs its {METADATA}"
        return InputError(f"a message on {record.topic} in {self.path} cannot be read: {cause}")
