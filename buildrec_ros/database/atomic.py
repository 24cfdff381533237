"""Replacing a file whole or not at all, one writer at a time."""

import fcntl
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from buildrec_ros.errors import WriteError


def write_file(path: Path, data: bytes) -> None:
    """Save an output. If that fails, the error names it and the earlier file stays."""
    with replacing(path) as file:
        file.write(data)


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Name the file in the error of a write, which the system does not."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {name}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path, kind: str = "") -> Iterator[BinaryIO]:
    """Yield an empty file that takes the place of `path` if the block ends without an error."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with io.BufferedWriter(_NamedFile(path, os.O_WRONLY, str(path))) as stream:
            yield stream
        return
    with drafting(path, kind) as draft:
        yield draft.file
        draft.commit()


@dataclass
class Draft:
    """A file beside the target. Whoever holds it is the target's only writer."""

    file: BinaryIO
    path: Path
    target: Path
    is_committed: bool = False

    def commit(self) -> None:
        """Put it in the target's place."""
        with writing(self.file.name):
            self.file.flush()
            os.fsync(self.file.fileno())
            if self.target.exists():
                _copy_access(self.target, self.file.fileno())
            self.path.replace(self.target)
            self.is_committed = True
            _sync_folder(self.target.parent)


@contextmanager
def drafting(path: Path, kind: str = "") -> Iterator[Draft]:
    """An empty draft, which is dropped unless it is committed.

    It has a fixed name and doubles as the lock, so a killed writer's draft is reused.
    """
    name, target = f"{kind} {path}".lstrip(), path.resolve()
    beside = target.with_name(f".{target.name}.partial")
    with open_named(beside, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, name) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Between our open and our lock, its holder may have made this file the database.
            is_ours = os.path.samestat(os.fstat(file.fileno()), beside.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise WriteError(f"another process is writing {name}: try again when it is done")
        draft = Draft(file, beside, target)
        try:
            file.truncate(0)
            yield draft
        finally:
            if not draft.is_committed:
                beside.unlink(missing_ok=True)


def open_named(path: Path, flags: int, name: str) -> io.BufferedRandom:
    """A file whose `name` is this one, as it is in the errors of its writes."""
    return io.BufferedRandom(_NamedFile(path, flags, name))


class _NamedFile(io.FileIO):
    def __init__(self, path: Path, flags: int, name: str) -> None:
        with writing(name):
            super().__init__(os.open(path, flags, 0o666), "r+")
        self.name = name

    def write(self, data: Any) -> int:
        with writing(self.name):
            return super().write(data)


def _copy_access(old: Path, new: int) -> None:
    """Keep the group, owner, access lists and mode, as far as this user may set them."""
    status = old.stat()
    with suppress(OSError):
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        for attribute in os.listxattr(old):
            os.setxattr(new, attribute, os.getxattr(old, attribute))
    os.chmod(new, stat.S_IMODE(status.st_mode))


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
