"""Putting a map on the Earth by its views' geotags."""

import logging
from dataclasses import replace

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.database.positions import Positions
from buildrec_ros.geometry.geodesy import east_north_up, geodetic

# In units of the geotags' error, which wanders slowly and so does not average out.
MIN_SPREAD, MAX_MISFIT = 3.0, 3.0
FITS = 4
MAX_REACH_M = 20_000.0  # from an origin further off, as in UTM, the Earth curves too much


def on_earth(frame: MapFrame, positions: Positions) -> MapFrame:
    """The frame with an origin, if it had none and the geotags give one.

    With no metric poses it is east-north-up. With them it stays theirs, and is fitted to geotags.
    """
    tagged, posed = positions.is_geotagged, positions.is_posed & frame.metric
    if frame.origin or not tagged.any():
        return frame
    if not posed.any():
        return replace(frame, origin=east_north_up(positions.geotags[tagged, :3])[1])
    both = tagged & posed
    fitted = _fitted(frame, positions.poses[both, :3], positions.geotags[both])
    if not fitted.origin and (count := (tagged & ~posed).sum()):
        logging.getLogger(__name__).warning(
            "%d views have a geotag and no pose, and give no place, as nothing tells where frame "
            "'%s' lies on the Earth: give the posed views geotags too",
            *(count, frame.frame_id),
        )
    return fitted


def _fitted(frame: MapFrame, positions: Array, geotags: Array) -> MapFrame:
    """A turn about the vertical and a shift, by least squares without the stray fixes."""
    if len(positions) < 3 or np.linalg.norm(positions, axis=1).min() > MAX_REACH_M:
        return frame
    error_m = np.median(geotags[:, 4])
    east_north, near = east_north_up(geotags[:, :3])
    ours, theirs = positions[:, :2] @ [1, 1j], east_north[:, :2] @ [1, 1j]
    kept = np.ones(len(ours), bool)
    for _ in range(FITS):
        centred = ours - ours[kept].mean()
        yaw = np.angle(np.vdot(centred[kept], theirs[kept]))
        shift = (theirs - ours * np.exp(1j * yaw))[kept].mean()
        misfit = np.abs(theirs - ours * np.exp(1j * yaw) - shift)
        kept = misfit <= MAX_MISFIT * np.median(misfit)
    if ours[kept].std() < MIN_SPREAD * error_m:
        return frame
    if np.median(misfit) > MAX_MISFIT * error_m:
        logging.getLogger(__name__).warning(
            "the poses and the geotags disagree by %.0f m, so the map is not put on the Earth",
            np.median(misfit),
        )
        return frame
    height = np.median(east_north[:, 2] - positions[:, 2])
    origin = geodetic(np.array([[shift.real, shift.imag, height]]), near)[0]
    return replace(frame, origin=tuple(origin.tolist()), yaw_rad=float(yaw))
