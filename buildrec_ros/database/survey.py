"""What `buildrec map` records of how it placed one source."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from buildrec_ros.database.codec import with_tuples
from buildrec_ros.database.database import Database
from buildrec_ros.geometry.camera import Camera


@dataclass(frozen=True)
class Survey:
    """`shots` of the source's frames were examined, `placed` of those, and `views` were stored.

    `fingerprint` tells sources of one name apart. `scale_by` is "" where there is no scale.
    `error_m` is the worst shot's. `scale_breaks` names frames to which nothing carried the scale.
    `unplaced` has runs of frames: the first's name, the last's, their count, and the reason.
    `loops` and `lookalikes` have the x and y of two places that show the same, and `fixes` the x
    and y of a shot and of its reading. `lenses` has each estimated camera's fields, and the
    focal length that EXIF gave it, or None.
    """

    source: str
    fingerprint: int
    shots: int
    placed: int
    views: int
    scale_by: str
    route_m: float
    error_m: float = 0.0
    scale_breaks: list[str] = field(default_factory=list)
    unplaced: list[tuple[str, str, int, str]] = field(default_factory=list)
    loops: list[list[float]] = field(default_factory=list)
    lookalikes: list[list[float]] = field(default_factory=list)
    fixes: list[list[float]] = field(default_factory=list)
    lenses: list[tuple[Mapping[str, Any], float | None]] = field(default_factory=list)

    @classmethod
    def all_of(cls, database: Database) -> list[Survey]:
        return [cls(**each) for each in database.surveys]

    def is_of_same(self, other: Survey) -> bool:
        """Whether both are of one recording."""
        return (self.source, self.fingerprint) == (other.source, other.fingerprint)

    @property
    def cameras(self) -> list[tuple[Camera, float | None]]:
        return [(Camera(**with_tuples(dict(fields))), stated) for fields, stated in self.lenses]


class MapLenses:
    """The lenses that were estimated for a map, for frames that may come from the same camera."""

    def __init__(self, database: Database) -> None:
        self._lenses = [lens for survey in Survey.all_of(database) for lens in survey.cameras]

    def camera(self, given: Camera | None, size: tuple[int, int]) -> Camera | None:
        """The map's lens for a frame of its shape with no calibration, or with the same EXIF's."""
        for lens, stated_px in self._lenses:
            zoom = size[0] / lens.width
            fits = given is None or bool(
                given.focal_error
                and stated_px
                and math.isclose(given.fx / zoom, stated_px, rel_tol=0.005)
            )
            if fits and math.isclose(size[1] / lens.height, zoom, rel_tol=0.005):
                return lens.resized(*size)
        return given
