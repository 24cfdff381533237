"""Writing ROS 2 bags, with no ROS installed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError
from rosbags.typesys import get_types_from_msg
from rosbags.typesys.store import Typestore

from buildrec_ros.database.atomic import writing
from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.reader import standard_types

DEFINITIONS = Path(__file__).parents[1] / "data" / "msg"
STORAGES = {"mcap": StoragePlugin.MCAP, "sqlite3": StoragePlugin.SQLITE3}
BAG_VERSION: Final = 8  # the last whose QoS Humble can read
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


@cache
def message_types() -> Typestore:
    """The standard messages and ours."""
    store = standard_types()
    for file in DEFINITIONS.glob("*.msg"):
        store.register(get_types_from_msg(file.read_text("utf-8"), f"buildrec_ros/msg/{file.stem}"))
    return store


def header_fields(stamp_ns: int, frame_id: str) -> dict[str, Any]:
    sec, nanosec = divmod(stamp_ns, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def make_message(kind: str, fields: Mapping[str, Any]) -> Any:
    """A rosbags message from nested dicts. Fields that are left out are zero or empty."""
    store = message_types()
    layout = store.fielddefs[kind][1]
    return store.types[kind](**{name: _value(node, fields.get(name)) for name, node in layout})


class BagWriter:
    """A new bag folder. It is finished on leaving, so an interrupted run keeps what it wrote."""

    def __init__(self, path: str | PathLike[str], storage: str = "mcap") -> None:
        self._name = f"bag {path}"
        try:
            self._writer = Writer(Path(path), version=BAG_VERSION, storage_plugin=STORAGES[storage])
            with writing(self._name):
                self._writer.open()
        except WriterError:
            raise InputError(f"{path} exists: choose another name for the bag") from None
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, *_: object) -> None:
        with writing(self._name):
            self._writer.close()

    def write(self, topic: str, kind: str, time_ns: int, fields: Mapping[str, Any]) -> None:
        """Record a message of a type such as `sensor_msgs/msg/Image`."""
        store = message_types()
        if topic not in self._connections:
            qos = [_LATCHED] if topic.endswith("tf_static") else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=store, offered_qos_profiles=qos
            )
        data = store.serialize_cdr(make_message(kind, fields), kind)
        with writing(self._name):
            self._writer.write(self._connections[topic], time_ns, data)


def _value(description: Any, given: Any) -> Any:
    node, detail = description
    if node == Nodetype.NAME:
        return make_message(detail, given or {})
    if node == Nodetype.BASE:
        return given or ("" if detail[0] == "string" else 0)
    (item_node, item), length = detail
    items = [0] * length * (node == Nodetype.ARRAY) if given is None else given
    if item_node == Nodetype.BASE and item[0] != "string":
        return np.asarray(items, item[0]).ravel()
    return [_value((item_node, item), each) for each in items]
