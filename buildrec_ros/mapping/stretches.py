"""Naming key frames by stretch of route, where the user gives no names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import View
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.keyframes import KeyFrame

SAME_PLACE_M = 8.0
TURN_M_PER_RAD = 10.0  # so the same place also means looking the same way, to about 45 degrees
WALKING_M_PER_S = 1.5  # stands in for distance where frames have no pose


def name_by_stretch(
    keys: Sequence[KeyFrame], stretch_m: float, mapped: Sequence[View], taken: Collection[str]
) -> list[KeyFrame]:
    """Start a landmark every `stretch_m`. A place that has a name keeps it on every later visit.

    `mapped` are the database's posed views, and `taken` the ids in use.
    """
    ids = (name for name in map("stretch_{:03d}".format, count(1)) if name not in taken)
    route = route_m(keys)
    poses = [view.map_from_camera for view in mapped] + [key.map_from_camera for key in keys]
    places = np.array([_place(pose) for pose in poses if pose]).reshape(-1, 6)
    tree = KDTree(places)
    names = [view.landmark for view in mapped]
    current, start_m = "", -np.inf
    for at, key in enumerate(keys):
        # The frames just behind are near too, but are no earlier visit.
        earlier = len(mapped) + np.searchsorted(route, route[at] - 2 * SAME_PLACE_M)
        near = []
        if key.map_from_camera:
            here = places[len(mapped) + at]
            near = [i for i in tree.query_ball_point(here, SAME_PLACE_M) if i < earlier]
        if near:
            names.append(names[near[np.argmin(np.linalg.norm(places[near] - here, axis=1))]])
            start_m = -np.inf
            continue
        if route[at] - start_m >= stretch_m:
            current, start_m = next(ids), route[at]
        names.append(current)
    named = zip(keys, names[len(mapped) :], strict=True)
    return [replace(key, landmark=name) for key, name in named]


def route_m(keys: Sequence[KeyFrame]) -> Array:
    """The distance travelled up to each key frame."""
    positions = [key.map_from_camera.translation for key in keys if key.map_from_camera]
    if positions:
        steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    else:
        steps = np.abs(np.diff([key.stamp_ns for key in keys])) / 1e9 * WALKING_M_PER_S
    return np.concatenate([[0], np.cumsum(steps)])


def _place(pose: Transform) -> Array:
    return np.concatenate([pose.translation, TURN_M_PER_RAD * pose.rotation[:, 2]])
