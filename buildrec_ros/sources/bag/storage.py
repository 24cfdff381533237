"""Opening a bag's storage with rosbags, also when the recorder never finished it."""

import logging
from collections.abc import Collection, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag2.storage_mcap import McapReader

from buildrec_ros.errors import InputError
from buildrec_ros.sources.bag.files import METADATA, storage_files

_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_DATA_END = 0x0F
_log = logging.getLogger(__name__)


def open_storage(path: Path, stack: ExitStack) -> list[Any]:
    """Open readers of all that can be read, in order of time. `stack` closes them.

    Here and in `Bag`, any exception from rosbags means damage: on bad bytes it raises whatever its
    unpacking does, from AssertionError to MemoryError.
    """
    if not path.exists():
        raise InputError(f"bag {path} does not exist")
    readers, faults = [], []
    if (path / METADATA).is_file():
        try:
            return [stack.enter_context(rosbag2.Reader(path))]
        except Exception as error:
            faults.append(describe(error))
    for file in storage_files(path):
        try:
            readers.append(_open_file(file, stack))
        except Exception as error:
            faults.append(f"{file.name}: {describe(error)}")
    if not readers:
        cause = faults[-1] if faults else "it has no .mcap, .db3 or .bag file"
        raise InputError(f"bag {path} cannot be read, and may be damaged or cut short: {cause}")
    if faults:
        _log.warning("bag %s is incomplete; using its readable part (%s)", path, "; ".join(faults))
    return readers


def describe(error: Exception) -> str:
    """One line about a fault that rosbags met."""
    return " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__


def _open_file(file: Path, stack: ExitStack) -> Any:
    if file.suffix == ".zstd":
        raise InputError(f"a compressed part is read through its folder, which needs {METADATA}")
    if file.suffix == ".db3" and set("#?") & set(str(file)):  # rosbags makes a URI of the path
        raise InputError("a sqlite3 bag cannot have # or ? in its path")
    if file.suffix.lower() in (".bag", ".active"):
        try:
            return stack.enter_context(rosbag1.Reader(file))
        except rosbag1.ReaderError as error:
            raise InputError(f"{describe(error)}; `rosbag reindex` may mend it") from None
    try:
        return stack.enter_context(rosbag2.Reader(file))
    except Exception:
        if file.suffix != ".mcap":
            raise
        reader = _UnfinishedMcap(file)
        stack.callback(reader.close)
        reader.open()
        if not reader.connections:
            raise
    _log.warning("%s is cut short; using its first %d messages", file, reader.message_count)
    return reader


class _UnfinishedMcap(McapReader):
    """Reads the whole records of a file that lacks the index at its end."""

    def open(self) -> None:
        self.bio = self.path.open("rb")
        size = self.path.stat().st_size
        self.data_start = self.data_end = len(_MCAP_MAGIC)
        if self.bio.read(self.data_start) != _MCAP_MAGIC:
            return
        # A record is a byte for its kind, eight for its length, and its content.
        while len(head := self.bio.read(9)) == 9 and head[0] not in (0, _MCAP_DATA_END):
            end = self.data_end + 9 + int.from_bytes(head[1:], "little")
            if end > size:
                break
            self.data_end = self.bio.seek(end)
        self.meta_scan()
        assert self.statistics
        counts = self.statistics.channel_message_counts
        self.message_count = self.statistics.message_count
        self.start_time, self.end_time = self.statistics.start_time, self.statistics.end_time
        self.connections = [c._replace(msgcount=counts.get(c.id, 0)) for c in self.connections]

    def messages(
        self, connections: Collection[Connection], start: int | None = None, stop: int | None = None
    ) -> Generator[tuple[Connection, int, bytes], None, None]:
        return self.messages_scan(connections, start, stop)
