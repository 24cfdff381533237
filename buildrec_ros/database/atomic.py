"""Replacing a file whole or not at all, one writer at a time."""

import fcntl
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """Yield an empty file that takes the place of `path` if the block ends without an error.

    The draft has a fixed name and doubles as the lock, so a killed writer's draft is reused.
    """
    name = f"{kind} {path}".lstrip()
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with io.BufferedWriter(_NamedFile(path, os.O_WRONLY, name)) as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.partial")
    with _locked(draft, name) as file:
        try:
            file.truncate(0)
            yield file
            with writing(name):
                file.flush()
                os.fsync(file.fileno())
                if target.exists():
                    _copy_access(target, file.fileno())
                draft.replace(target)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    with writing(name):
        _sync_folder(target.parent)


class _NamedFile(io.FileIO):
    def __init__(self, path: Path, flags: int, name: str) -> None:
        with writing(name):
            super().__init__(os.open(path, flags, 0o666), "r+")
        self._name = name

    def write(self, data: Any) -> int:
        with writing(self._name):
            return super().write(data)


@contextmanager
def _locked(draft: Path, name: str) -> Iterator[BinaryIO]:
    with io.BufferedRandom(_NamedFile(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, name)) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Between our open and our lock, its holder may have made this file the database.
            is_ours = os.path.samestat(os.fstat(file.fileno()), draft.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise WriteError(f"another process is writing {name}: try again when it is done")
        yield file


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
