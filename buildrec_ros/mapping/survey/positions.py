"""A table of known camera positions, by photograph or by time."""

from pathlib import Path

from buildrec_ros.database.facts import Landmark, Photo
from buildrec_ros.errors import InputError
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.manifests import image_name, note_landmark, read_position
from buildrec_ros.sources.tables import Row, Table

USUAL_ERROR_M = 0.1
ROUNDING_NS, MAX_DELAY_NS = 10**6, 10**9 // 2


class KnownPositions:
    """Show it every frame in order. `found` then has x, y, z and the error by the frames' names.

    A row names its frame by `image`, or by `stamp`: the first frame at that time or just after.
    """

    def __init__(self, path: Path) -> None:
        self.path, table = path, Table(path, ["x", "y", "z"])
        self.found: dict[str, tuple[float, ...]] = {}
        self.labels: dict[str, str] = {}
        self.landmarks: dict[str, Landmark] = {}
        self._by_name: dict[str, Row] = {}
        self._by_time: list[tuple[int, Row]] = []
        for row in table.rows:
            _values(row)
            note_landmark(row, self.landmarks)
            if row.text("image"):
                first = self._by_name.setdefault(image_name(row), row)
                if first.cells != row.cells:
                    raise row.error(f"{image_name(row)} is on line {first.line} too")
            elif row.text("stamp"):
                self._by_time.append((round(row.number("stamp") * 1e9), row))
            else:
                raise row.error("it takes an image or a stamp to tell which frame this is")
        self._by_time.sort(key=lambda each: -each[0])

    def note(self, photo: Photo) -> None:
        row, stamp_ns = self._by_name.get(photo.name), photo.stamp_ns
        while (
            stamp_ns is not None
            and self._by_time
            and self._by_time[-1][0] <= stamp_ns + ROUNDING_NS
        ):
            time_ns, due = self._by_time.pop()
            row = due if stamp_ns - time_ns <= MAX_DELAY_NS else row
        if row and (values := _values(row)):
            self.found[photo.name] = values
        if row and row.text("landmark"):
            self.labels[photo.name] = clean_name(row.text("landmark"))

    def check_found(self, example: str) -> None:
        if len(self.found) < 2:
            raise InputError(
                f"{self.path} gives the position of {len(self.found)} of the frames, such as "
                f"{example}; it takes 2"
            )


def _values(row: Row) -> tuple[float, ...] | None:
    error_m = row.number("error_m") if row.text("error_m") else USUAL_ERROR_M
    if error_m <= 0:
        raise row.error(f"error_m must be above 0, not {row.text('error_m')}")
    position = read_position(row, *"xyz")
    return (*position, error_m) if position else None
