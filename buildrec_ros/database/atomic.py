"""Replacing a file whole or not at all, one writer at a time."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from buildrec_ros.errors import DatabaseError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield an empty file that takes the place of `path` if the block ends without an error.

    The draft has a fixed name and doubles as the lock, so a killed writer's draft is reused.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name}.partial")
    try:
        with _locked(draft, path) as file:
            try:
                file.truncate(0)
                yield file
                file.flush()
                os.fsync(file.fileno())
                if target.exists():
                    shutil.copymode(target, draft)
            except BaseException:
                draft.unlink()
                raise
            draft.replace(target)
        _sync_folder(target.parent)
    except OSError as error:
        raise DatabaseError(f"cannot write database {path}: {error.strerror or error}") from error


@contextmanager
def _locked(draft: Path, path: Path) -> Iterator[BinaryIO]:
    with open(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Between our open and our lock, its holder may have made this file the database.
            is_ours = os.path.samestat(os.fstat(file.fileno()), draft.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise DatabaseError(f"another process is writing {path}: try again when it is done")
        yield file


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
