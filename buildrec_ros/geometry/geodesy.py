"""GPS fixes as positions in a map."""

import numpy as np

from buildrec_ros.arrays import Array

Origin = tuple[float, float, float]
"""Latitude and longitude in degrees, and altitude in metres."""


def east_north_up(fixes: Array, origin: Origin | None = None) -> tuple[Array, Origin]:
    """Rows of latitude, longitude and altitude, in metres from `origin` or the middlemost fix.

    A missing (NaN) altitude is taken to be the others' median.
    """
    import pycolmap

    fixes, known = fixes.copy(), np.isfinite(fixes[:, 2])
    level = origin[2] if origin else 0.0
    fixes[~known, 2] = np.median(fixes[known, 2]) if known.any() else level
    latitude, longitude, altitude = origin or fixes[fixes[:, 0].argsort()[len(fixes) // 2]].tolist()
    earth = pycolmap.GPSTransform(pycolmap.GPSTransformEllipsoid.WGS84)
    positions = earth.ellipsoid_to_enu(fixes, latitude, longitude, altitude)
    return np.asarray(positions), (latitude, longitude, altitude)
