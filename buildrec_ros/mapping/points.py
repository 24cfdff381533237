"""What pose estimation derives from the views at build time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import View
from buildrec_ros.features.local import LocalFeatures, dense_features
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.mapping.depth.partners import NEIGHBOURS, Partners
from buildrec_ros.mapping.depth.seeds import Seeds, find_seeds
from buildrec_ros.mapping.depth.stereo import DepthMap
from buildrec_ros.threads import map_in_order

MAPPING_VERSION = 11
MAX_PARTNERS = 4  # one fewer where views stand close together
VITAL_PARTNERS = 2
CACHED_VIEWS = 32
RUN_VIEWS = 6  # neighbours share images and seeds, so one thread takes several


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


def views_near(positions: Array, changed: Array) -> list[int]:
    """The views that may be partners of cameras at `changed`. An unknown position is NaN."""
    known, changed = np.isfinite(positions[:, 0]), changed[np.isfinite(changed[:, 0])]
    if not (len(changed) and known.any()):
        return []
    from scipy.spatial import KDTree  # slow to import

    nearest = KDTree(positions[known]).query(changed, min(NEIGHBOURS, known.sum()))[1]
    return list(np.flatnonzero(known)[np.unique(nearest)].tolist())


def image_cache(
    views: Column[View], images: Column[Image], dense: Mapping[int, Callable[[], LocalFeatures]]
) -> Callable[[int], CalibratedImage]:
    """Gives a calibrated view's image, and keeps the last few. Some `dense` features are known."""

    @lru_cache(CACHED_VIEWS)
    def image(index: int) -> CalibratedImage:
        camera, pixels = views[index].camera, images[index]
        assert camera
        features = dense[index]() if index in dense else dense_features(pixels)
        return CalibratedImage(pixels, camera, dense=features)

    return image


def triangulate(
    views: Column[View],
    labels: Array,
    image: Callable[[int], CalibratedImage],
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
    partners = Partners(poses, labels)

    @lru_cache(MAX_PARTNERS * CACHED_VIEWS)
    def seeds(view: int, other: int, thorough: bool) -> Seeds:
        if other < view:
            return seeds(other, view, thorough).reversed()
        return find_seeds(image(view), image(other), poses[other].inverse() @ poses[view], thorough)

    def points(index: int) -> Arrays:
        candidates = partners.of(index) if index in poses else []
        if not candidates:
            return {}
        if earlier and (kept := earlier.kept(index, candidates)) is not None:
            return kept
        depths, used = DepthMap(image(index)), []
        for rank, other in enumerate(candidates):
            found = seeds(index, other, False)
            if rank < VITAL_PARTNERS and not found.are_ample:
                found = seeds(index, other, True)
            if depths.add(image(other), poses[other].inverse() @ poses[index], found):
                used.append(other)
            if len(used) == MAX_PARTNERS - depths.is_dense:
                break
        row = depths.row()
        return row and row | {"partners": np.array(used, np.int32)}

    runs = (wanted[start : start + RUN_VIEWS] for start in range(0, len(wanted), RUN_VIEWS))
    return chain.from_iterable(map_in_order(lambda run: list(map(points, run)), runs))
