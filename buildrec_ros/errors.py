"""Errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager


class BuildrecError(Exception):
    """A fault in what the user supplied. The message is one line and names the cause."""


class InputError(BuildrecError):
    """A table, folder, model, bag, calibration or setting cannot be used."""


class ImageError(InputError):
    """One photograph or frame cannot be used. The others still can."""


class DatabaseError(BuildrecError):
    """A database is missing, damaged, too new, or cannot be written."""


class DamagedError(DatabaseError):
    """A database is cut short, or fails a checksum."""


class WriteError(DatabaseError):
    """A database or another output cannot be written."""


@contextmanager
def x86_only(job: str) -> Iterator[None]:
    """Around an import that needs pycolmap or pyceres, which have no wheels for Arm."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{job} takes {error.name}, which exists for x86-64 alone: do it on such a machine"
        ) from None
