"""What pose estimation derives from the views at build time."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import View
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.mapping.depth.partners import NEIGHBOURS, Partners
from buildrec_ros.mapping.depth.stereo import DepthMap
from buildrec_ros.threads import map_in_order

MAPPING_VERSION = 9
MAX_PARTNERS = 4  # one fewer where views stand close together
VITAL_PARTNERS = 2
CACHED_VIEWS = 24


class EarlierPoints:
    """The `points` of a file whose `copied` views are, in that order, the first of a new one."""

    def __init__(self, rows: Column[Arrays], copied: Sequence[int]) -> None:
        self._rows, self._copied = rows, copied
        self._new_index = {old: new for new, old in enumerate(copied)}

    def kept(self, view: int, candidates: Sequence[int]) -> Arrays | None:
        """The view's row, even an empty one, unless it lost a partner or a new view may help."""
        if view >= len(self._copied):
            return None
        row = self._rows[self._copied[view]]
        partners = [self._new_index.get(old) for old in row.get("partners", ())]
        may_gain = len(partners) < MAX_PARTNERS and max(candidates) >= len(self._copied)
        if may_gain or None in partners:
            return None
        return row and row | {"partners": np.array(partners, np.int32)}


def views_near(positions: Array, places: Array) -> list[int]:
    """The views that may be partners of cameras at these places. An unknown position is NaN."""
    known, places = np.isfinite(positions[:, 0]), places[np.isfinite(places[:, 0])]
    if not (len(places) and known.any()):
        return []
    from scipy.spatial import KDTree  # slow to import

    nearest = KDTree(positions[known]).query(places, min(NEIGHBOURS, known.sum()))[1]
    return list(np.flatnonzero(known)[np.unique(nearest)].tolist())


def image_cache(views: Column[View], images: Column[Image]) -> Callable[[int], CalibratedImage]:
    """Gives a calibrated view's image, and keeps the last few with their features."""

    @lru_cache(CACHED_VIEWS)
    def image(index: int) -> CalibratedImage:
        camera = views[index].camera
        assert camera
        return CalibratedImage(images[index], camera)

    return image


def triangulate(
    views: Column[View],
    labels: Array,
    images: Column[Image],
    wanted: Sequence[int],
    among: Sequence[int],
    earlier: EarlierPoints | None = None,
) -> Iterator[Arrays]:
    """The `points` row of each wanted view: `DepthMap.row`, and its `partners` among those views.

    Each view is measured against a few others, so time is linear and few images are held.
    """
    poses = {index: pose for index in among if (pose := views[index].map_from_lens)}
    if len(poses) < 2:
        return ({} for _ in wanted)
    partners, image = Partners(poses, labels), image_cache(views, images)

    def points(index: int) -> Arrays:
        candidates = partners.of(index) if index in poses else []
        if not candidates:
            return {}
        if earlier and (kept := earlier.kept(index, candidates)) is not None:
            return kept
        depths, used = DepthMap(image(index)), []
        for rank, other in enumerate(candidates):
            other_from_view = poses[other].inverse() @ poses[index]
            if depths.add(image(other), other_from_view, persist=rank < VITAL_PARTNERS):
                used.append(other)
            if len(used) == MAX_PARTNERS - depths.is_dense:
                break
        row = depths.row()
        return row and row | {"partners": np.array(used, np.int32)}

    return map_in_order(points, wanted)
