"""A database's route and landmarks as GeoJSON (RFC 7946)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from buildrec_ros.database.database import Database
from buildrec_ros.errors import InputError


def to_geojson(database: Database) -> dict[str, Any]:
    """A line for each unbroken recording, and a point for each landmark.

    A landmark with no location lies at its middle view.
    """
    if not database.map_frame.origin:
        raise InputError(f"{database.path} is not on the Earth: make it from a source with GPS")
    return {"type": "FeatureCollection", "features": list(_features(database))}


def _features(database: Database) -> Iterator[dict[str, Any]]:
    def on_earth(position: ArrayLike) -> list[float]:
        geotag = database.map_frame.geotag_of(position)
        assert geotag
        return [round(geotag.longitude, 8), round(geotag.latitude, 8)]

    def feature(shape: str, coordinates: object, **properties: object) -> dict[str, Any]:
        geometry = {"type": shape, "coordinates": coordinates}
        return {"type": "Feature", "geometry": geometry, "properties": properties}

    positions = database.viewpoints[:, :3]
    known = np.isfinite(positions[:, 0])
    for views in np.split(np.arange(len(known)), np.flatnonzero(~database.follows)):
        if len(views := views[known[views]]) > 1:
            line = list(map(on_earth, positions[views]))
            yield feature("LineString", line, kind="route", name=database.views[views[0]].sequence)
    order = np.argsort(database.labels, kind="stable")
    by_label = np.split(order, np.bincount(database.labels).cumsum()[:-1])
    for landmark, views in zip(database.landmarks, by_label, strict=True):
        views = views[known[views]]
        if landmark.location or len(views):
            place = on_earth(landmark.location or positions[views[len(views) // 2]])
            yield feature("Point", place, kind="landmark", id=landmark.id, name=landmark.name)
