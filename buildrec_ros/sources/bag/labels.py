"""Which landmark a frame shows, by a table of time ranges or positions. See docs/formats.md."""

import math
import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from buildrec_ros.database.facts import Landmark, Photo
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.tables import Row, Table

NOT_LABELLED = "?"
DEFAULT_RADIUS_M = 40.0
DEFAULT_HALF_VIEW_RAD = math.radians(35)
ROUNDING_S = 0.001
_CLOCK_TIME = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")


class Labels(ABC):
    """`landmarks` has every landmark of the table, with its name and location."""

    by_time = False

    def __init__(self, table: Table) -> None:
        self.path = table.path
        self.landmarks: dict[str, Landmark] = {}
        for row in table.rows:
            if key := _label(row):
                known = self.landmarks.get(key, Landmark(key))
                name = known.name or row.one_line("name")
                location = known.location or _location(row)
                self.landmarks[key] = Landmark(key, name, location)

    def of(self, frame: Photo) -> str | None:
        """The frame's landmark, "" if it shows none, or None if that is not known."""
        return self.at(frame.stamp_ns or 0, frame.map_from_camera, frame.camera)

    @abstractmethod
    def at(self, stamp_ns: int, pose: Transform | None, camera: Camera | None) -> str | None:
        """The same, for a frame of which only this much was kept."""


def read_labels(path: Path, first_ns: int, duration_ns: int, posed: bool) -> Labels:
    """Read the table for a bag of this length, whose first frame has this stamp."""
    table = Table(path, ["landmark"])
    for suffix in ("", "_stamp", "_offset"):
        if f"start{suffix}" in table.columns or f"end{suffix}" in table.columns:
            return _TimeRanges(table, suffix, first_ns / 1e9, duration_ns / 1e9)
    if "x" not in table.columns:
        raise InputError(
            f"{path} needs the columns start and end, or x and y; it has {', '.join(table.columns)}"
        )
    if not posed:
        raise InputError(f"{path} gives positions, but the bag has no poses: give time ranges")
    return _Positions(table)


@dataclass(frozen=True)
class _Range:
    start_s: float
    end_s: float
    row: Row


class _TimeRanges(Labels):
    """Where one range ends as the next starts, the frame goes to the next."""

    by_time = True

    def __init__(self, table: Table, suffix: str, first_s: float, duration_s: float) -> None:
        super().__init__(table)
        ranges = [
            _Range(_seconds(row, f"start{suffix}"), _seconds(row, f"end{suffix}"), row)
            for row in table.rows
        ]
        self._ranges = sorted(ranges, key=lambda each: (each.start_s, each.end_s))
        self._starts = [each.start_s for each in self._ranges]
        for each in ranges:
            if each.end_s < each.start_s:
                raise each.row.error("the range ends before it starts")
        for earlier, later in pairwise(self._ranges):
            if later.start_s < earlier.end_s:
                raise later.row.error(f"the range overlaps that of line {earlier.row.line}")
        self._zero_s = self._choose_zero(suffix, first_s, duration_s)

    def at(self, stamp_ns: int, pose: Transform | None, camera: Camera | None) -> str | None:
        time_s = stamp_ns / 1e9 - self._zero_s
        at = bisect_right(self._starts, time_s + ROUNDING_S) - 1
        if at < 0 or time_s > self._ranges[at].end_s + ROUNDING_S:
            return ""
        return _label(self._ranges[at].row)

    def _choose_zero(self, suffix: str, first_s: float, duration_s: float) -> float:
        """The stamp from which the times count: 0 for stamps, the first frame's for offsets."""

        def inside(zero_s: float) -> int:
            start, end = first_s - zero_s - ROUNDING_S, first_s - zero_s + duration_s + ROUNDING_S
            return sum(each.end_s >= start and each.start_s <= end for each in self._ranges)

        stamps = inside(0) if suffix != "_offset" else 0
        offsets = inside(first_s) if suffix != "_stamp" else 0
        if not (stamps or offsets):
            raise InputError(
                f"no range of {self.path} lies in the bag, which starts at stamp {first_s:.3f} and "
                f"lasts {duration_s:.1f} s: give stamps in seconds, or seconds from its first frame"
            )
        if stamps and offsets and first_s > 0.1:
            raise InputError(
                f"the times in {self.path} could be stamps or seconds from the first frame, whose "
                f"stamp is {first_s:.3f}: name the columns start_stamp and end_stamp, or "
                "start_offset and end_offset"
            )
        return 0.0 if stamps else first_s


class _Positions(Labels):
    """A frame shows the landmark in its field of view that is nearest, and nearest the middle."""

    def __init__(self, table: Table) -> None:
        super().__init__(table)
        for row in table.rows:
            if row.text("radius") and row.number("radius") <= 0:
                raise row.error(f"radius must be positive, not {row.text('radius')}")
        self._rows = table.rows
        self._xy = np.array([(row.number("x"), row.number("y")) for row in table.rows])
        self._radii = np.array([row.optional("radius") or DEFAULT_RADIUS_M for row in table.rows])

    def at(self, stamp_ns: int, pose: Transform | None, camera: Camera | None) -> str | None:
        if pose is None:
            return None
        half_view = math.atan(camera.width / 2 / camera.fx) if camera else DEFAULT_HALF_VIEW_RAD
        # With points as complex numbers, the conjugate turns the optical axis to angle zero.
        offsets = (self._xy - pose.translation[:2]) @ [1, 1j]
        off_axis = np.abs(np.angle(offsets * (pose.rotation[:2, 2] @ [1, -1j]))) / half_view
        in_view = (off_axis <= 1) & (np.abs(offsets) <= self._radii)
        if not in_view.any():
            return ""
        best = np.argmin(np.where(in_view, np.abs(offsets) * (1 + off_axis), np.inf))
        return _label(self._rows[best])


def _label(row: Row) -> str | None:
    text = row.text("landmark")
    return None if text == NOT_LABELLED else clean_name(text)


def _seconds(row: Row, column: str) -> float:
    """A number of seconds, or minutes and seconds as a player shows them."""
    if clock := _CLOCK_TIME.fullmatch(row.text(column)):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    return row.number(column)


def _location(row: Row) -> tuple[float, float, float] | None:
    xy = row.numbers("x", "y")
    return (xy[0], xy[1], row.optional("z") or 0.0) if xy else None
