"""Writing the file. A change appends blocks, and takes effect when the header points at them."""

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.atomic import open_named, writing
from buildrec_ros.database.container import (
    FORMAT_VERSION,
    HEADER_BYTES,
    MAGIC,
    POINTER,
    SIGNATURE,
    Block,
    Column,
    Container,
    Row,
)
from buildrec_ros.errors import WriteError


class ContainerWriter:
    """Appends named arrays and rows of named columns to a file that is open to read and write.

    The file is empty, or holds `base`, whose blocks may then be kept rather than written again.
    """

    def __init__(self, file: BinaryIO, base: Container | None = None) -> None:
        self._file, self._base = file, base
        self._arrays: dict[str, dict[str, Any]] = {}
        self._columns: dict[str, list[Block]] = defaultdict(list)
        if base is None:
            file.write(SIGNATURE.pack(MAGIC, FORMAT_VERSION) + bytes(POINTER.size))

    def keep(self, rows: Array, prefix: str) -> None:
        """Start with these rows of the base's columns, and its arrays of this prefix."""
        assert self._base
        for name in self._base.names("rows/"):
            self._columns[name] = self._base.blocks(name)[rows].tolist()
        for name in self._base.names(prefix):
            self._arrays[prefix + name] = self._base.entries[prefix + name]

    def add_row(self, column: str, data: bytes) -> None:
        self._columns[column].append(self._append(data))

    def set_row(self, column: str, index: int, data: bytes) -> None:
        """Replace a row if it differs, or add the next one."""
        if index == len(self._columns[column]):
            self.add_row(column, data)
        elif self.column(column, bytes)[index] != data:
            self._columns[column][index] = self._append(data)

    def add_array(self, name: str, array: Array) -> None:
        """Of an array that the base holds too, the blocks that it starts with are kept."""
        data, blocks = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, []
        if self._base and name in self._base.entries:
            for block in self._base.entries[name]["blocks"]:
                if self._base.read(block, name) != bytes(data[: block[1]]):
                    break
                blocks.append(block)
                data = data[block[1] :]
        if len(data):
            blocks.append(self._append(data))
        self._arrays[name] = {"blocks": blocks, "dtype": array.dtype.str, "shape": array.shape}

    def column(self, name: str, decode: Callable[[bytes], Row]) -> Column[Row]:
        """Read back the rows written so far."""
        self._file.flush()
        blocks, descriptor = self._columns[name], self._file.fileno()
        return Column(
            len(blocks), lambda i: decode(os.pread(descriptor, blocks[i][1], blocks[i][0]))
        )

    def finish(self, metadata: dict[str, Any]) -> None:
        """Commit: the pointer is written last, in one piece, once all else is on the disk."""
        for name, blocks in self._columns.items():
            self.add_array(f"rows/{name}", np.array(blocks, "<u8").reshape(-1, 3))
        contents = {"metadata": metadata, "arrays": self._arrays}
        block = self._append(json.dumps(contents, default=np.generic.item).encode())
        self._file.flush()
        with writing(self._file.name):
            os.fsync(self._file.fileno())
            os.pwrite(self._file.fileno(), POINTER.pack(*block), SIGNATURE.size)
            os.fsync(self._file.fileno())

    def _append(self, data: bytes | memoryview) -> Block:
        offset = self._file.tell()
        self._file.write(data)
        return offset, len(data), zlib.crc32(data)


@contextmanager
def extending(base: Container) -> Iterator[BinaryIO]:
    """Its file, open at its end, for one who holds the lock. What is not committed is cut off."""
    with open_named(base.path, os.O_RDWR, f"database {base.path}") as file:
        descriptor = file.fileno()
        header = os.pread(descriptor, HEADER_BYTES, 0)
        is_same = os.path.samestat(os.fstat(descriptor), base.stat)
        if not (is_same and header.endswith(POINTER.pack(*base.contents_block))):
            raise WriteError(f"database {base.path} was replaced while it was being changed")
        file.truncate(base.end)  # a killed writer's blocks
        file.seek(base.end)
        try:
            yield file
        finally:
            if os.pread(descriptor, HEADER_BYTES, 0) == header:
                os.ftruncate(descriptor, base.end)
                file.raw.close()  # which drops what is still buffered
