"""Telling bags from other inputs, and finding their files."""

import re
from pathlib import Path

from buildrec_ros.errors import InputError

METADATA = "metadata.yaml"
_STORAGE = re.compile(r"\.(bag|mcap|db3)(\.active|\.zstd)?$", re.IGNORECASE)
_SIDE_FILES = ("-wal", "-shm", "-journal")
_PART = re.compile(r"_(\d+)\.[a-zA-Z.3]+$")


def is_bag(path: Path) -> bool:
    """Whether this is a bag's file, its folder, or a folder with nothing but the parts of one."""
    if not path.is_dir():
        return path.name == METADATA or bool(_STORAGE.search(path.name))
    stored = [bool(_STORAGE.search(entry.name)) for entry in _entries(path)]
    return any(stored) and (all(stored) or (path / METADATA).is_file())


def storage_files(path: Path) -> list[Path]:
    """The file itself, or the parts of a split recording in their order."""
    if not path.is_dir():
        return [path]
    files = [entry for entry in _entries(path) if _STORAGE.search(entry.name)]
    if len(files) < 2:
        return files
    parts = {int(number[1]): file for file in files if (number := _PART.search(file.name))}
    if len(parts) < len(files):
        names = ", ".join(sorted(file.name for file in files)[:5])
        raise InputError(f"{path} holds several recordings ({names}): name one of them")
    return [parts[number] for number in sorted(parts)]


def _entries(folder: Path) -> list[Path]:
    return [
        entry
        for entry in folder.iterdir()
        if not entry.name.startswith(".") and not entry.name.endswith(_SIDE_FILES)
    ]
