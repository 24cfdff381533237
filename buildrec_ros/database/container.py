"""Reading the file: checksummed blocks and their table of contents. See docs/database.md.

No block changes once it is written, so a reader keeps the database that it opened.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import DamagedError, DatabaseError

FORMAT_VERSION = 2
MAGIC = b"BUILDREC"
SIGNATURE = struct.Struct("<8sI")  # magic, format version
POINTER = struct.Struct("<QQQ")  # the block of the table of contents
HEADER_BYTES = SIGNATURE.size + POINTER.size
MAX_FILE_BYTES = 2**40
READ_WHOLE_BYTES = 2**27  # a smaller file is read, so that overwriting it cannot reach a reader
SEAL_BYTES = 4096

Block = Sequence[int]  # offset, size, CRC-32
Row = TypeVar("Row")


class Column(Generic[Row]):
    """One value for each view or landmark, read when asked for."""

    def __init__(self, length: int, read: Callable[[int], Row]) -> None:
        self._length, self._read = length, read

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Row:
        return self._read(int(index))

    def __iter__(self) -> Iterator[Row]:
        return map(self._read, range(self._length))


class Container:
    """Reads a file, and checks each block before it hands it out.

    The file is never mapped, as one that shrinks under a mapping kills the process. `entries`
    describes the arrays, and `end` is where this state of the database ends in the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists() and not path.is_file():
            raise DatabaseError(f"{path} is not a database file")
        try:
            self._open()
        except OSError as error:
            raise DatabaseError(f"cannot open database {path}: {error.strerror}") from error
        text = self.read(self.contents_block, "the table of contents")
        self._seal = text[-SEAL_BYTES:]
        contents = json.loads(text)
        self.metadata: dict[str, Any] = contents["metadata"]
        self.entries: dict[str, dict[str, Any]] = contents["arrays"]
        if self.format_version == 1:
            for entry in self.entries.values():
                entry["blocks"] = [entry.pop("block")]

    @property
    def size_bytes(self) -> int:
        return self.stat.st_size

    @property
    def unused_bytes(self) -> int:
        """What earlier states of the database left in the file."""
        arrays = sum(block[1] for entry in self.entries.values() for block in entry["blocks"])
        rows = sum(int(self.blocks(name)[:, 1].sum()) for name in self.names("rows/"))
        return self.contents_block[0] - HEADER_BYTES - arrays - rows

    def names(self, prefix: str) -> list[str]:
        """The names of the arrays that start with `prefix`, without it."""
        return [name.removeprefix(prefix) for name in self.entries if name.startswith(prefix)]

    def array(self, name: str) -> Array:
        entry = self.entries[name]
        size = sum(block[1] for block in entry["blocks"])
        data, start = np.frombuffer(_pages(size), np.uint8, size), 0
        for block in entry["blocks"]:
            part = data[start : start + block[1]].data
            self._check(part[: self._fill(part, block[0])], block, name)
            start += block[1]
        return data.view(entry["dtype"]).reshape(entry["shape"])

    def blocks(self, column: str) -> Array:
        """The block of each row of a column."""
        return self.array(f"rows/{column}")

    def column(self, name: str, decode: Callable[[bytes], Row]) -> Column[Row]:
        blocks = self.blocks(name)
        return Column(
            len(blocks), lambda i: decode(self.read(blocks[i].tolist(), f"{name} of view {i}"))
        )

    def read(self, block: Block, what: str) -> bytes:
        offset, size = block[:2]
        if self._copy is None:
            data = os.pread(self._descriptor, size, offset)
        else:
            data = self._copy[offset : offset + size]
        self._check(data, block, what)
        return data

    def verify(self) -> None:
        """Check every block."""
        for name in self.entries:
            self.array(name)
        for name in self.names("rows/"):
            for _ in self.column(name, len):
                pass

    def check_unchanged(self) -> None:
        """Refuse to go on with a large file that was overwritten in place, as `cp` does."""
        if self._copy is None:
            size = len(self._seal)
            if os.pread(self._descriptor, size, self.end - size) != self._seal:
                raise DatabaseError(f"database {self.path} was overwritten while in use")

    def _open(self) -> None:
        self._copy: mmap.mmap | None = None
        self._descriptor = os.open(self.path, os.O_RDONLY)
        close = weakref.finalize(self, os.close, self._descriptor)
        header = os.pread(self._descriptor, HEADER_BYTES, 0)
        self.stat = os.fstat(self._descriptor)  # after the header, as a change may be under way
        if len(header) < SIGNATURE.size or not header.startswith(MAGIC):
            raise DatabaseError(f"{self.path} is not a buildrec database")
        self.format_version = SIGNATURE.unpack_from(header)[1]
        if not 1 <= self.format_version <= FORMAT_VERSION:
            raise DatabaseError(
                f"database {self.path} has format version {self.format_version}, and this release "
                f"reads up to {FORMAT_VERSION}: upgrade buildrec_ros"
            )
        if self.size_bytes > MAX_FILE_BYTES:
            raise DatabaseError(f"database {self.path} is past the limit of 1 TiB")
        self.contents_block = self._find_contents(header)
        self.end = sum(self.contents_block[:2])
        if self.size_bytes <= READ_WHOLE_BYTES:
            copy = _pages(self.end)
            self._fill(memoryview(copy), 0)
            self._copy = copy
            close()

    def _find_contents(self, header: bytes) -> Block:
        pointer = header[SIGNATURE.size :]
        if self.format_version == 1 and len(pointer) == POINTER.size:  # where it ends the file
            size = POINTER.size + len(MAGIC)
            pointer = os.pread(self._descriptor, size, self.size_bytes - size).removesuffix(MAGIC)
        if len(pointer) != POINTER.size or sum(POINTER.unpack(pointer)[:2]) > self.size_bytes:
            raise DamagedError(
                f"database {self.path} is cut short: its table of contents is missing"
            )
        return POINTER.unpack(pointer)

    def _fill(self, buffer: memoryview, offset: int) -> int:
        """Read as much as there is, and tell how much. One call gives at most 2 GiB."""
        if self._copy is not None:
            data = memoryview(self._copy)[offset : offset + len(buffer)]
            buffer[: len(data)] = data
            return len(data)
        done = 0
        while count := os.preadv(self._descriptor, [buffer[done:]], offset + done):
            done += count
        return done

    def _check(self, data: bytes | memoryview, block: Block, what: str) -> None:
        if block[0] < SIGNATURE.size or len(data) != block[1] or zlib.crc32(data) != block[2]:
            raise DamagedError(f"database {self.path} is damaged: {what} fails its checksum")


def _pages(size: int) -> mmap.mmap:
    """Memory that, unlike the heap, goes back to the system once the database is closed."""
    return mmap.mmap(-1, max(size, 1), mmap.MAP_PRIVATE)
