"""A database's points, for showing and for export."""

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.localization.mapped_view import MappedView

MAX_VIEWS = 1000


def map_points(database: Database, limit: int) -> Array:
    """At most `limit` points in the map, n x 3, spread evenly over its posed views."""
    posed, rows = np.flatnonzero(database.positions.is_posed), database.derived("points")
    posed = posed[:: 1 + len(posed) // min(MAX_VIEWS, limit)].tolist()
    clouds = [np.zeros((0, 3))]
    for index in posed:
        if row := rows[index]:
            points = MappedView(database, index, row).points
            clouds.append(points[np.isfinite(points[:, 0])][: limit // len(posed)])
    return np.vstack(clouds)
