"""Trajectories in the TUM format, which evo reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import TextIO

from buildrec_ros.database.atomic import replacing
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.wording import seconds

HEADER = "# stamp x y z qx qy qz qw of the "


@contextmanager
def create_tum(path: Path, body: str = "camera's optical frame") -> Iterator[TextIO]:
    """Start a trajectory. It replaces an earlier one of ours, and no other file.

    A run that is cut short keeps its poses, unless the trajectory itself cannot be written.
    """
    if path.is_file():
        with path.open("rb") as old:
            if old.read(len(HEADER)) not in (b"", HEADER.encode()):
                raise InputError(f"{path} exists and is no trajectory of ours: choose another name")
    stop = None
    with replacing(path) as file:
        text = TextIOWrapper(file, "ascii", write_through=True)
        text.write(f"{HEADER}{body}\n")
        try:
            yield text
        except (KeyboardInterrupt, BrokenPipeError, InputError) as error:
            stop = error
    if stop:
        raise stop


def tum_line(stamp_ns: int, pose: Transform) -> str:
    numbers = (f"{value:.9f}" for value in (*pose.translation, *pose.quaternion))
    return " ".join((seconds(stamp_ns), *numbers)) + "\n"
