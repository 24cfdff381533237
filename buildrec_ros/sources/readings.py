"""A manifest's columns on when and where a photograph was taken."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.geodesy import USUAL_ERROR_M, Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.folders import clean_name
from buildrec_ros.sources.tables import Row

MAX_STAMP_S = 2**31  # as in a ROS message
MAX_ODOMETRY = 1e8


def check_readings(rows: Sequence[Row]) -> None:
    """Refuse a faulty cell. A receiver without a fix is no fault, but is told of."""
    for row in rows:
        _stamp_ns(row), _geotag(row), _gps(row), _odometry(row)
    if unfixed := [row for row in rows if _has_no_fix(row)]:
        logging.getLogger(__name__).warning(
            "%s: a reading of 0, 0 comes from a receiver with no fix, so it is left out%s",
            unfixed[0].place,
            f", as on {len(unfixed) - 1:,} more" if unfixed[1:] else "",
        )


def with_readings(photo: Photo, row: Row) -> Photo:
    """The photograph with what its row adds. The row's positions come before EXIF's."""
    geotag, gps = _geotag(row), _gps(row)
    return replace(
        photo,
        stamp_ns=_stamp_ns(row),
        sequence=clean_name(row.text("sequence")),
        geotag=geotag or photo.geotag,
        # Where the row states the truth, EXIF is likely its source, and so must not help.
        gps=gps or (None if geotag else photo.gps),
        odom_from_base=_odometry(row),
    )


def _stamp_ns(row: Row) -> int | None:
    if (stamp := row.optional("stamp")) is None:
        return None
    if not 0 <= stamp < MAX_STAMP_S:
        raise row.error(f"stamp is '{row.text('stamp')}': give seconds, from 0 to {MAX_STAMP_S}")
    return round(stamp * 1e6) * 1000  # a float holds a date to the microsecond


def _geotag(row: Row) -> Geotag | None:
    if (degrees := row.numbers("latitude", "longitude")) is None:
        return None
    altitude, heading = row.optional("altitude"), row.optional("heading")
    return _checked(row, Geotag(degrees[0], degrees[1], altitude, heading))


def _gps(row: Row) -> Geotag | None:
    if (degrees := row.numbers("gps_latitude", "gps_longitude")) is None or _has_no_fix(row):
        return None
    error_m = row.optional("gps_error_m") or USUAL_ERROR_M
    return _checked(row, Geotag(degrees[0], degrees[1], error_m=error_m))


def _has_no_fix(row: Row) -> bool:
    return row.numbers("gps_latitude", "gps_longitude") == (0, 0)


def _odometry(row: Row) -> Transform | None:
    if (values := row.numbers("odom_x", "odom_y", "odom_yaw")) is None:
        return None
    if max(map(abs, values)) > MAX_ODOMETRY:
        raise row.error(f"the odometry {values} is past the limit of {MAX_ODOMETRY:g}")
    return Transform.from_rotation_vector((0, 0, values[2]), (*values[:2], 0))


def _checked(row: Row, geotag: Geotag) -> Geotag:
    try:
        return geotag.checked()
    except InputError as error:
        raise row.error(str(error)) from None
