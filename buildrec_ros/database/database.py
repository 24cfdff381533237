"""An open landmark database."""

from dataclasses import fields
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.database import codec
from buildrec_ros.database.container import Column, Container
from buildrec_ros.database.facts import Landmark
from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.database.positions import Positions

CACHED_VIEWS = 16


class Database:
    """The facts of one file, and what was derived from them. Rows are read when asked for.

    `labels[i]` is the position in `landmarks` of view i's landmark. `derived_versions` tells
    which edition of the code derived each column.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.container = Container(self.path)
        metadata = self.container.metadata
        self.method: str = metadata["method"]
        self.options: dict[str, Any] = metadata["options"]
        self.derived_versions: dict[str, int] = metadata["derived_versions"]
        self.map_frame = MapFrame(**codec.with_tuples(metadata["map_frame"]))
        landmarks = metadata["landmarks"]
        self.landmarks = Column(len(landmarks), lambda i: codec.decode_landmark(landmarks[i]))
        self.posed_views: int = metadata["posed_views"]
        self.calibrated_views: int = metadata["calibrated_views"]
        self.surveys: list[dict[str, Any]] = metadata.get("surveys", [])
        self.labels = self.container.array("labels")
        views = self.container.column("view", codec.decode_view)
        self.views = Column(len(views), lru_cache(CACHED_VIEWS)(views.__getitem__))
        self.images = self.container.column("image", codec.decode_image)

    @cached_property
    def serials(self) -> Array:
        """Each view's number in the index and as a partner. Removing others does not change it."""
        if self.container.format_version == 1:
            return np.arange(len(self.views))
        return self.container.array("serials")

    @cached_property
    def indexed(self) -> Array:
        """Where each view of the index is now, or -1. Views after all these were added since."""
        indices = np.full(self.container.metadata.get("indexed_views", len(self.views)), -1)
        still_here = self.serials[self.serials < len(indices)]
        indices[still_here] = np.arange(len(still_here))
        return indices

    @property
    def unindexed_views(self) -> int:
        return int((self.serials >= len(self.indexed)).sum())

    @cached_property
    def positions(self) -> Positions:
        """Every view's pose and geotag."""
        if self.container.format_version == 1:
            return Positions.of(self.views)
        return Positions(*(self.container.array(each.name) for each in fields(Positions)))

    @cached_property
    def viewpoints(self) -> Array:
        """A row for each view, NaN where unknown: x, y, z in the map, yaw, and error in metres.

        The yaw is the optical axis's, in radians counter-clockwise from x.
        """
        return self.positions.viewpoints(self.map_frame)

    @cached_property
    def follows(self) -> Array:
        """Whether view i comes right after view i - 1 in one recording."""
        return self.positions.follows(self.viewpoints)

    @cached_property
    def in_stretch(self) -> Array:
        """Whether view i's landmark is a mere stretch of route."""
        return np.array([landmark.is_stretch for landmark in self.landmarks])[self.labels]

    def landmarks_by_id(self) -> dict[str, Landmark]:
        return {landmark.id: landmark for landmark in self.landmarks}

    def derived(self, column: str) -> Column[Arrays]:
        """What was derived from each view: `features` or `points`."""

        def decode(data: bytes) -> Arrays:
            row = codec.decode_arrays(data)
            if "partners" in row:
                at = np.searchsorted(self.serials, row["partners"])
                row["partners"] = at[self.serials.take(at, mode="clip") == row["partners"]]
            return row

        return self.container.column(column, decode)

    def index(self) -> Arrays:
        """What the method derived from all views together, when the file was last written whole."""
        return {
            name: self.container.array(f"index/{name}") for name in self.container.names("index/")
        }
