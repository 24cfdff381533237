"""The file format: checksummed blocks, then a table of contents. See docs/database.md."""

from __future__ import annotations

import json
import mmap
import os
import struct
import weakref
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import DamagedError, DatabaseError

FORMAT_VERSION = 2
MAGIC = b"BUILDREC"
HEADER = struct.Struct("<8sI")  # magic, format version
TRAILER = struct.Struct("<QQQ8s")  # the contents' offset, size and checksum; magic
ALIGNMENT = 64
MAX_FILE_BYTES = 2**40
READ_WHOLE_BYTES = 2**27  # a smaller file is read, so that overwriting it cannot reach a reader

Block = tuple[int, int, int]  # offset, size, CRC-32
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


class ContainerWriter:
    """Appends named arrays and rows of named columns to a file that is open to read and write."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._arrays: dict[str, dict[str, Any]] = {}
        self._columns: dict[str, list[Block]] = defaultdict(list)
        file.write(HEADER.pack(MAGIC, FORMAT_VERSION))

    def add_row(self, column: str, data: bytes) -> None:
        self._columns[column].append(self._append(data))

    def add_array(self, name: str, array: Array) -> None:
        self._file.write(bytes(-self._file.tell() % ALIGNMENT))
        block = self._append(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        self._arrays[name] = {"block": block, "dtype": array.dtype.str, "shape": array.shape}

    def column(self, name: str, decode: Callable[[bytes], Row]) -> Column[Row]:
        """Read back the rows written so far."""
        self._file.flush()
        blocks, descriptor = self._columns[name], self._file.fileno()
        return Column(
            len(blocks), lambda i: decode(os.pread(descriptor, blocks[i][1], blocks[i][0]))
        )

    def finish(self, metadata: dict[str, Any]) -> None:
        for name, blocks in self._columns.items():
            self.add_array(f"rows/{name}", np.array(blocks, "<u8").reshape(-1, 3))
        contents = json.dumps(
            {"metadata": metadata, "arrays": self._arrays}, default=np.generic.item
        ).encode()
        self._file.write(TRAILER.pack(*self._append(contents), MAGIC))
        self._file.flush()

    def _append(self, data: bytes | memoryview) -> Block:
        offset = self._file.tell()
        self._file.write(data)
        return offset, len(data), zlib.crc32(data)


class Container:
    """Reads a file, and checks each block before it hands it out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.exists() and not path.is_file():
                raise DatabaseError(f"{path} is not a database file")
            with path.open("rb") as file:
                self._check_header(file.read(HEADER.size))
                self._stat = os.fstat(file.fileno())
                self._buffer = self._load(file)
        except OSError as error:
            raise DatabaseError(f"cannot open database {path}: {error.strerror}") from error
        trailer = self._buffer[-TRAILER.size :]
        if len(trailer) < TRAILER.size or not trailer.endswith(MAGIC):
            raise DamagedError(f"database {path} is cut short: its table of contents is missing")
        contents = json.loads(self._read(TRAILER.unpack(trailer)[:3], "the table of contents"))
        self.metadata: dict[str, Any] = contents["metadata"]
        self._entries: dict[str, dict[str, Any]] = contents["arrays"]
        self._checked: dict[str, Array] = {}

    @property
    def size_bytes(self) -> int:
        return self._stat.st_size

    @property
    def _is_mapped(self) -> bool:
        return self.size_bytes > READ_WHOLE_BYTES

    def names(self, prefix: str) -> list[str]:
        """The names of the arrays that start with `prefix`, without it."""
        return [name.removeprefix(prefix) for name in self._entries if name.startswith(prefix)]

    def array(self, name: str) -> Array:
        """A read-only array over the file's bytes."""
        if name not in self._checked:
            entry = self._entries[name]
            data = np.frombuffer(self._view(entry["block"], name), np.dtype(entry["dtype"]))
            self._checked[name] = data.reshape(entry["shape"])
        return self._checked[name]

    def column(self, name: str, decode: Callable[[bytes], Row]) -> Column[Row]:
        blocks = self.array(f"rows/{name}")
        return Column(
            len(blocks), lambda i: decode(self._read(blocks[i].tolist(), f"{name} of view {i}"))
        )

    def verify(self) -> None:
        """Check every block."""
        for name in self._entries:
            self.array(name)
        for name in self.names("rows/"):
            for _ in self.column(name, len):
                pass

    def check_unchanged(self) -> None:
        """Refuse to touch a mapped file that was overwritten in place, as `cp` does."""
        if self._is_mapped:
            now = os.fstat(self._descriptor)
            if (now.st_size, now.st_mtime_ns) != (self._stat.st_size, self._stat.st_mtime_ns):
                raise DatabaseError(f"database {self.path} was overwritten while in use")

    def _check_header(self, header: bytes) -> None:
        if len(header) < HEADER.size or not header.startswith(MAGIC):
            raise DatabaseError(f"{self.path} is not a buildrec database")
        self.format_version = version = HEADER.unpack(header)[1]
        if not 1 <= version <= FORMAT_VERSION:
            raise DatabaseError(
                f"database {self.path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade buildrec_ros"
            )

    def _load(self, file: BinaryIO) -> mmap.mmap:
        if self.size_bytes > MAX_FILE_BYTES:
            raise DatabaseError(f"database {self.path} is past the limit of 1 TiB")
        if not self._is_mapped:
            # Unlike the heap, these pages go back to the system once the database is closed.
            copy = mmap.mmap(-1, self.size_bytes, mmap.MAP_PRIVATE)
            os.preadv(file.fileno(), [copy], 0)
            return copy
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _view(self, block: Sequence[int], what: str) -> memoryview:
        self.check_unchanged()
        data = memoryview(self._buffer).toreadonly()[block[0] : block[0] + block[1]]
        self._check(data, block, what)
        return data

    def _read(self, block: Sequence[int], what: str) -> bytes:
        offset, size = block[:2]
        if offset + size > self.size_bytes:
            data = b""
        elif not self._is_mapped:
            data = self._buffer[offset : offset + size]
        else:  # through the mapping, every row ever read would stay resident
            data = os.pread(self._descriptor, size, offset)
        self._check(data, block, what)
        return data

    def _check(self, data: bytes | memoryview, block: Sequence[int], what: str) -> None:
        if block[0] < HEADER.size or len(data) != block[1] or zlib.crc32(data) != block[2]:
            raise DamagedError(f"database {self.path} is damaged: {what} fails its checksum")
