"""Trajectories in the TUM format, which evo reads."""

from pathlib import Path
from typing import TextIO

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.frames import seconds

HEADER = "# stamp x y z qx qy qz qw of the camera's optical frame\n"


def create_tum(path: Path) -> TextIO:
    """Start a trajectory. It replaces an earlier one of ours, and no other file."""
    if path.is_file():
        with path.open("rb") as old:
            if old.read(len(HEADER)) not in (b"", HEADER.encode()):
                raise InputError(f"{path} exists and is no trajectory of ours: choose another name")
    file = path.open("w", encoding="ascii")
    file.write(HEADER)
    return file


def tum_line(stamp_ns: int, pose: Transform) -> str:
    numbers = (f"{value:.9f}" for value in (*pose.translation, *pose.quaternion))
    return " ".join((seconds(stamp_ns), *numbers)) + "\n"
