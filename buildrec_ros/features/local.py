"""The default method's description of an image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import resize, size_of, to_grey
from buildrec_ros.features.keypoints import LEVEL_STEP, find_blobs, pyramid
from buildrec_ros.features.lasting import lasting_map, still_map, value_at
from buildrec_ros.features.patches import Gradients, describe
from buildrec_ros.features.roll import estimate_roll
from buildrec_ros.features.vectors import packed, unpacked
from buildrec_ros.threads import by_halves, side_by_side

WORKING_AREA_PX = 512 * 384
MAX_SIDE_PX = 1024
SOURCE_SIDE_PX = 1024
FRAME_FEATURES = 900
VIEW_FEATURES, SMALL_VIEW_FEATURES = 2048, 960
FINEST_WEIGHT = 0.7  # of a level that is finer than the image
LASTING_LEVEL = 3
CANDIDATES = 2  # blobs for each one that is kept; fainter ones do not repeat, wherever they lie
SELECTIVITY = 1.5  # the power of its worth by which a blob's strength is multiplied
WORTH_RANGE = 0.01, 0.35  # in that choice, since the network is less sure indoors and at night
FULL_WORTH = 0.2
ROLL_LEVEL = 2
THUMBNAIL_LEVEL = 4
THUMBNAIL_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 70, cv2.IMWRITE_JPEG_OPTIMIZE, 1]


@dataclass(frozen=True)
class LocalFeatures:
    """Points, strongest first, in an image of `size`, and a small grey copy of that image.

    Level 0 has that size. `descriptors` are unit vectors. `lasting` runs from 0 for traffic and
    road paint to 1. `source_size` is that of the image as a database would store it.
    """

    size: tuple[int, int]
    roll: float
    xy: Array
    levels: Array
    descriptors: Array
    thumbnail: Image
    lasting: Array
    source_size: tuple[int, int]

    @cached_property
    def shares(self) -> Array:
        """The positions as shares of the image's size."""
        return (self.xy + 0.5) / np.array(self.size, np.float32)

    @cached_property
    def upright_xy(self) -> Array:
        """Complex positions from the image's centre, with the roll taken out."""
        centred = self.xy - np.array(self.size, np.float32) / 2
        return centred.view(np.complex64)[:, 0] * np.complex64(np.exp(-1j * self.roll))

    def to_arrays(self) -> Arrays:
        return {
            "size": np.array([self.size, self.source_size]),
            "roll": np.array([self.roll]),
            "xy": self.xy.astype(np.float16),
            "levels": self.levels,
            "descriptors": packed(self.descriptors),
            "thumbnail": cv2.imencode(".jpg", self.thumbnail, THUMBNAIL_JPEG)[1].ravel(),
            "lasting": np.rint(255 * self.lasting).astype(np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LocalFeatures":
        size, source_size = map(tuple, arrays["size"].tolist())
        return cls(
            size,
            float(arrays["roll"][0]),
            arrays["xy"].astype(np.float32),
            arrays["levels"],
            unpacked(arrays["descriptors"]),
            np.asarray(cv2.imdecode(arrays["thumbnail"], cv2.IMREAD_GRAYSCALE)),
            arrays["lasting"] / np.float32(255),
            source_size,
        )


def frame_features(image: Image) -> LocalFeatures:
    """Describe a frame of any size at the working resolution."""
    return _features(image, FRAME_FEATURES, finer_levels=0)


def view_features(image: Image) -> LocalFeatures:
    """Describe a model view in more detail, so that a frame from close by finds its matches."""
    if _is_small(image):
        return _features(image, SMALL_VIEW_FEATURES, finer_levels=0)
    return _features(image, VIEW_FEATURES, finer_levels=1)


def dense_features(image: Image) -> LocalFeatures:
    """As many wherever they lie, for geometry, to which the road and near things matter most."""
    return _features(image, VIEW_FEATURES, finer_levels=1, worth_of=_everywhere)


def still_features(image: Image) -> LocalFeatures:
    """The `dense_features` outside traffic, from which the camera's motion follows."""
    return _features(image, VIEW_FEATURES, finer_levels=1, worth_of=still_map)


def lasting_of(image: Image) -> Array:
    """How much a feature counts in each part of the image, as `LocalFeatures.lasting` has it."""
    return _lasting(lasting_map(equalized_pyramid(working_copy(image))[LASTING_LEVEL]))


def _lasting(worth: Array) -> Array:
    return np.minimum(worth / FULL_WORTH, 1)


def _everywhere(_: Array) -> Array:
    return np.ones((1, 1), np.float32)


def _is_small(image: Image) -> bool:
    return image.shape[0] * image.shape[1] < 0.7 * WORKING_AREA_PX


def _features(
    image: Image, count: int, finer_levels: int, worth_of: Callable[[Array], Array] = lasting_map
) -> LocalFeatures:
    levels = equalized_pyramid(working_copy(to_grey(image), LEVEL_STEP**finer_levels))
    finest_weight = FINEST_WEIGHT if finer_levels else 1

    def survey() -> tuple[Array, Gradients]:
        worth = worth_of(levels[LASTING_LEVEL + finer_levels])
        roll = estimate_roll(levels[ROLL_LEVEL + finer_levels], _lasting(worth))
        return worth, Gradients.of(levels, roll)

    both: list[Any] = side_by_side(
        [survey, partial(find_blobs, levels, CANDIDATES * count, finest_weight)]
    )
    (cells, gradients), (shares, level_of, strength) = both
    worth = value_at(cells, shares)
    kept = np.argsort(-strength * worth.clip(*WORTH_RANGE) ** SELECTIVITY)[:count]
    shares, level_of = shares[kept], level_of[kept]
    descriptors = by_halves(lambda *half: describe(gradients.histograms(*half)), shares, level_of)
    size, stored = size_of(levels[finer_levels]), min(SOURCE_SIDE_PX / max(image.shape[:2]), 1)
    return LocalFeatures(
        size,
        gradients.roll,
        shares * np.array(size, np.float32) - 0.5,
        level_of - np.int8(finer_levels),
        descriptors,
        levels[THUMBNAIL_LEVEL + finer_levels].astype(np.uint8),
        _lasting(worth[kept]),
        (round(stored * image.shape[1]), round(stored * image.shape[0])),
    )


def working_copy(image: Image, zoom: float = 1) -> Image:
    """The image at the working resolution, or `zoom` times that."""
    width, height = size_of(image)
    side = max(width, height) * (WORKING_AREA_PX / (width * height)) ** 0.5
    return resize(image, round(zoom * min(side, MAX_SIDE_PX)))


def equalized_pyramid(image: Image) -> list[Array]:
    """The pyramid of the image, with shadows and night lifted to a common contrast."""
    grey = to_grey(image)
    gamma = np.log(0.5) / np.log(np.clip(cv2.mean(grey)[0] / 255, 0.02, 0.5))
    lifted = cv2.LUT(grey, np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))
    return pyramid(cv2.createCLAHE(3.0, (8, 8)).apply(lifted))
