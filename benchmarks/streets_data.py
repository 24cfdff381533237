"""The set `streets`: its photographs, where they were taken, and its districts."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from benchmarks.datasets import DATA, database_of, read_image, read_rows
from buildrec_ros.arrays import Array, Image
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.mapping.references import open_references

RIGHT_M, WRONG_M, SAME_HEADING_DEG = 25.0, 100.0, 40.0
DISTRICT_GAP_M = 300.0
METRES_A_DEGREE = 69_300.0, 111_250.0  # east and north, in London
HELD_OUT_EVERY = 3


@dataclass(frozen=True)
class Streets:
    """The references and then the queries, with metres east and north and degrees of heading."""

    names: list[str]
    references: int
    xy: Array
    heading: Array

    def image(self, index: int) -> Image:
        return read_image(DATA / "streets" / self.names[index])

    def photo(self, index: int) -> Photo:
        return Photo(self.names[index], partial(self.image, index))

    def database(self, views: Array, method: str) -> Database:
        """Of these references, in stretches, as `build` makes it from the manifest."""
        return database_of([self._references[view] for view in views], method)

    @cached_property
    def _references(self) -> list[Photo]:
        return list(open_references(DATA / "streets" / "references.csv").photos)

    @cached_property
    def district(self) -> Array:
        """For each photograph, a number that it shares with all that lie near, step by step."""
        tree = KDTree(self.xy)
        return connected_components(tree.sparse_distance_matrix(tree, DISTRICT_GAP_M))[1]

    @property
    def held_out(self) -> Array:
        """Whether each photograph's district is one that no network is fitted on."""
        return self.district % HELD_OUT_EVERY == 1

    def distances(self, index: int) -> Array:
        return np.linalg.norm(self.xy - self.xy[index], axis=1)

    def alike(self, index: int) -> Array:
        """Whether each photograph was taken near this one, and looks the same way."""
        turn = np.abs((self.heading - self.heading[index] + 180) % 360 - 180)
        return (self.distances(index) < RIGHT_M) & (turn < SAME_HEADING_DEG)

    def is_mapped(self, query: int) -> bool:
        return bool(self.alike(query)[: self.references].any())


@cache
def streets() -> Streets:
    references = read_rows("streets/references.csv")
    rows = references + read_rows("streets/queries.csv")
    values = np.array([[row[key] for key in ("longitude", "latitude", "heading")] for row in rows])
    degrees, heading = values[:, :2].astype(float), values[:, 2].astype(float)
    xy = (degrees - degrees[0]) * METRES_A_DEGREE
    return Streets([row["image"] for row in rows], len(references), xy, heading)
