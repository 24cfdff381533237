"""What pose estimation derives from the views at build time."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import View
from buildrec_ros.geometry.sight import Sight, detect
from buildrec_ros.geometry.stereo import DepthMap
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.recognition.parallel import map_in_order
from buildrec_ros.recognition.partners import Partners

MAPPING_VERSION = 4
VIEW_PIXELS = 400_000
VIEW_FEATURES = 2500
MAX_PARTNERS = 4
VITAL_PARTNERS = 2
CACHED_VIEWS = 24


def pose_features(view: View, image: Image) -> Arrays:
    """The `pose_features` row of one view. Called from several threads at once."""
    return detect(image, view.camera, VIEW_PIXELS, VIEW_FEATURES) if view.camera else {}


def map_from_lens(view: View) -> Transform | None:
    """The pose from which a calibrated view's rays start."""
    if not (view.camera and view.map_from_camera):
        return None
    return view.map_from_camera @ Transform(np.eye(3), np.array(view.camera.lens_offset))


def triangulate(
    views: Column[View],
    labels: Array,
    features: Column[Arrays],
    images: Column[Image],
    earlier: Callable[[int], Arrays] = lambda _: {},
    first_new: int = 0,
) -> Iterator[Arrays]:
    """The `points` row of each view, in order: `DepthMap.row`, and the `partners` that helped.

    Each view is measured against a few others, so time is linear and few images are held. A view's
    `earlier` row is kept, unless it is short of partners and one from `first_new` on may help.
    """
    poses = {index: pose for index, pose in enumerate(map(map_from_lens, views)) if pose}
    if len(poses) < 2:
        return ({} for _ in range(len(views)))
    partners = Partners(poses, labels)

    @lru_cache(CACHED_VIEWS)
    def sight(index: int) -> Sight:
        camera = views[index].camera
        assert camera
        return Sight(images[index], camera, features[index])

    def points(index: int) -> Arrays:
        candidates = partners.of(index) if index in poses else []
        if not candidates:
            return {}
        row = earlier(index)
        if row and (len(row["partners"]) == MAX_PARTNERS or max(candidates) < first_new):
            return row
        depths, used = DepthMap(sight(index)), []
        for rank, other in enumerate(candidates):
            other_from_view = poses[other].inverse() @ poses[index]
            if depths.add(sight(other), other_from_view, persist=rank < VITAL_PARTNERS):
                used.append(other)
            if len(used) == MAX_PARTNERS:
                break
        row = depths.row()
        return row and row | {"partners": np.array(used, np.int32)}

    return map_in_order(points, range(len(views)))
