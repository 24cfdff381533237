"""Naming key frames by stretch of route, where the user gives no names."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count, pairwise, starmap

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import STRETCH_ID, Photo, Source, View
from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.keyframes import KeyFrame

SAME_PLACE_M = 8.0
TURN_M_PER_RAD = 10.0  # so the same place also means looking the same way, to about 45 degrees
WALKING_M_PER_S = 1.5  # stands in for distance where frames have no pose
NOWHERE = np.full(6, 1e12)
ROUTE = "route"  # the sequence of photographs that name none


def in_stretches(source: Source, stretch_m: float, database: Database | None = None) -> Source:
    """A route's photographs, named by stretch if they have a pose or a geotag."""
    photos = list(source.photos)
    frame = naming_frame(database, next(filter(None, map(_geotag, photos)), None))
    posed = any(photo.map_from_camera for photo in photos)
    poses = [each.map_from_camera if posed else rough_pose(_geotag(each), frame) for each in photos]
    keys = [KeyFrame(index, 0, None, pose) for index, pose in enumerate(poses) if pose]
    for key in name_among(keys, stretch_m, database, posed):
        photo = photos[key.index]
        photos[key.index] = replace(photo, landmark=key.landmark, sequence=photo.sequence or ROUTE)
    return replace(source, photos=photos, is_route=False)


def naming_frame(database: Database | None, geotag: Geotag | None) -> MapFrame:
    """A frame for geotags: the database's if that is on the Earth, or else one about this tag."""
    if database and database.map_frame.origin:
        return database.map_frame
    return MapFrame(origin=(geotag.latitude, geotag.longitude, 0.0) if geotag else None)


def rough_pose(geotag: Geotag | None, frame: MapFrame) -> Transform | None:
    """A level camera at the geotag. It is on the ground, as altitudes are too rough to compare."""
    return _level(frame.viewpoint_of(geotag)) if geotag else None


def name_among(
    keys: Sequence[KeyFrame], stretch_m: float, database: Database | None, posed: bool
) -> list[KeyFrame]:
    """`name_by_stretch` beside a database's landmarks. Keys that are not `posed` are rough."""
    if database is None:
        return name_by_stretch(keys, stretch_m, [], set())
    ids = [landmark.id for landmark in database.landmarks]
    mapped = []
    if posed:
        mapped = [view for view in database.views if view.map_from_camera]
    elif database.map_frame.origin:
        mapped = [
            View("", ids[label], (0, 0), map_from_camera=_level(viewpoint))
            for label, viewpoint in zip(database.labels, database.viewpoints, strict=True)
            if np.isfinite(viewpoint[0])
        ]
    return name_by_stretch(keys, stretch_m, mapped, set(ids))


def name_by_stretch(
    keys: Sequence[KeyFrame], stretch_m: float, mapped: Sequence[View], taken: Collection[str]
) -> list[KeyFrame]:
    """Start a landmark every `stretch_m`. A place that has a name keeps it on every later visit.

    `mapped` are the database's posed views, and `taken` the ids in use.
    """
    from scipy.spatial import KDTree  # slow to import

    ids = (name for name in map(STRETCH_ID.format, count(1)) if name not in taken)
    route = route_m(keys)
    poses = [view.map_from_camera for view in mapped] + [key.map_from_camera for key in keys]
    viewpoints = np.array([_viewpoint(pose) if pose else NOWHERE for pose in poses]).reshape(-1, 6)
    tree = KDTree(viewpoints)
    names = [view.landmark for view in mapped]
    current, start_m = "", -np.inf
    for at, key in enumerate(keys):
        # The frames just behind are near too, but are no earlier visit.
        earlier = len(mapped) + np.searchsorted(route, route[at] - 2 * SAME_PLACE_M)
        near = []
        if key.map_from_camera:
            here = viewpoints[len(mapped) + at]
            near = [i for i in tree.query_ball_point(here, SAME_PLACE_M) if i < earlier]
        if near:
            names.append(names[near[np.argmin(np.linalg.norm(viewpoints[near] - here, axis=1))]])
            start_m = -np.inf
            continue
        if route[at] - start_m >= stretch_m:
            current, start_m = next(ids), route[at]
        names.append(current)
    named = zip(keys, names[len(mapped) :], strict=True)
    return [replace(key, landmark=name) for key, name in named]


def route_m(keys: Sequence[KeyFrame]) -> Array:
    """The distance travelled up to each key frame."""

    def step_m(a: KeyFrame, b: KeyFrame) -> float:
        if a.map_from_camera and b.map_from_camera:
            return math.dist(a.map_from_camera.translation, b.map_from_camera.translation)
        return abs(b.stamp_ns - a.stamp_ns) / 1e9 * WALKING_M_PER_S

    return np.cumsum([0, *starmap(step_m, pairwise(keys))])


def _geotag(photo: Photo) -> Geotag | None:
    return photo.geotag or photo.gps


def _level(viewpoint: Array) -> Transform:
    x, y, _, yaw, _ = np.nan_to_num(viewpoint)
    cosine, sine = np.cos(yaw), np.sin(yaw)
    rotation = np.array([[sine, 0, cosine], [-cosine, 0, sine], [0, -1, 0]])
    return Transform(rotation, np.array([x, y, 0]))


def _viewpoint(pose: Transform) -> Array:
    return np.concatenate([pose.translation, TURN_M_PER_RAD * pose.rotation[:, 2]])
