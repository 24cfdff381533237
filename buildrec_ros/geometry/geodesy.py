"""Places on the Earth (WGS 84), and the same in metres east, north and up from an origin."""

import math
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError

EQUATOR_M, FLATTENING = 6_378_137.0, 1 / 298.257223563
POLE_M = EQUATOR_M * (1 - FLATTENING)
ECCENTRICITY_2 = FLATTENING * (2 - FLATTENING)
ALTITUDES_M = -1000.0, 20_000.0
USUAL_ERROR_M = 5.0  # of a receiver that does not state its own

Origin = tuple[float, float, float]
"""Latitude and longitude in degrees, and altitude in metres."""


@dataclass(frozen=True)
class Geotag:
    """Degrees and metres. `heading` is clockwise from north; `error_m` is a standard deviation."""

    latitude: float
    longitude: float
    altitude: float | None = None
    heading: float | None = None
    error_m: float = USUAL_ERROR_M

    @property
    def row(self) -> Array:
        """The five fields, with NaN for None."""
        return np.array(list(vars(self).values()), float)

    def checked(self) -> "Geotag":
        """Itself, or InputError if no camera can have stood there."""
        if not (abs(self.latitude) <= 90 and abs(self.longitude) <= 180):
            raise InputError(
                f"latitude {self.latitude:g} and longitude {self.longitude:g} are off the Earth: "
                "give degrees, from -90 to 90 and from -180 to 180"
            )
        if self.latitude == self.longitude == 0:
            raise InputError("latitude 0 and longitude 0 come from a receiver with no fix")
        if self.altitude is not None and not ALTITUDES_M[0] <= self.altitude <= ALTITUDES_M[1]:
            raise InputError(f"an altitude of {self.altitude:g} m is off the Earth")
        if self.heading is not None and not abs(self.heading) <= 360:
            raise InputError(f"a heading of {self.heading:g} is past 360 degrees")
        if not 0 < self.error_m < math.inf:
            raise InputError(f"a position's error must be above 0 m, not {self.error_m:g}")
        return self


def east_north_up(fixes: Array, origin: Origin | None = None) -> tuple[Array, Origin]:
    """Rows of latitude, longitude and altitude, in metres from `origin` or the middlemost fix.

    A missing (NaN) altitude is taken to be the others' median.
    """
    fixes, known = fixes.copy(), np.isfinite(fixes[:, 2])
    level = origin[2] if origin else 0.0
    fixes[~known, 2] = np.median(fixes[known, 2]) if known.any() else level
    origin = origin or tuple(fixes[fixes[:, 0].argsort()[len(fixes) // 2]].tolist())
    assert origin
    return (_earth_centred(fixes) - _earth_centred(np.array([origin]))) @ _axes(origin), origin


def geodetic(positions: Array, origin: Origin) -> Array:
    """The inverse of `east_north_up`, by Bowring's formula: exact to a millimetre on the ground."""
    x, y, z = (positions @ _axes(origin).T + _earth_centred(np.array([origin]))).T
    radius = np.hypot(x, y)
    reduced = np.arctan2(z * EQUATOR_M, radius * POLE_M)
    latitude = np.arctan2(
        z + ECCENTRICITY_2 * EQUATOR_M**2 / POLE_M * np.sin(reduced) ** 3,
        radius - ECCENTRICITY_2 * EQUATOR_M * np.cos(reduced) ** 3,
    )
    sine = np.sin(latitude)
    altitude = radius * np.cos(latitude) + z * sine - EQUATOR_M**2 / _prime_vertical_m(sine)
    return np.stack([np.degrees(latitude), np.degrees(np.arctan2(y, x)), altitude], axis=1)


def _prime_vertical_m(sine: Array) -> Array:
    return np.asarray(EQUATOR_M / np.sqrt(1 - ECCENTRICITY_2 * sine**2))


def _earth_centred(fixes: Array) -> Array:
    (latitude, longitude), altitude = np.radians(fixes[:, :2]).T, fixes[:, 2]
    normal = _prime_vertical_m(np.sin(latitude))
    radius = (normal + altitude) * np.cos(latitude)
    z = (normal * (1 - ECCENTRICITY_2) + altitude) * np.sin(latitude)
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), z], axis=1)


def _axes(origin: Origin) -> Array:
    """East, north and up as columns."""
    latitude, longitude = np.radians(origin[:2])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    up = np.r_[np.cos(latitude) * np.array([east[1], -east[0]]), np.sin(latitude)]
    return np.stack([east, np.cross(up, east), up], axis=1)
