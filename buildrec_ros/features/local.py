"""The default method's description of an image."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import resize, size_of, to_grey
from buildrec_ros.features.keypoints import LEVEL_STEP, find_blobs, pyramid
from buildrec_ros.features.patches import describe, gradient_histograms, lay_out
from buildrec_ros.features.roll import estimate_roll
from buildrec_ros.features.vectors import quantized, restored
from buildrec_ros.threads import by_halves

WORKING_AREA_PX = 512 * 384
MAX_SIDE_PX = 1024
FRAME_FEATURES = 1000
VIEW_FEATURES = 2048
ROLL_LEVEL = 2
THUMBNAIL_LEVEL = 4


@dataclass(frozen=True)
class LocalFeatures:
    """Points, strongest first, in an image of `size`, and a small grey copy of that image.

    Level 0 has that size. `descriptors` are unit vectors.
    """

    size: tuple[int, int]
    roll: float
    xy: Array
    levels: Array
    descriptors: Array
    thumbnail: Image

    @cached_property
    def upright_xy(self) -> Array:
        """Complex positions from the image's centre, with the roll taken out."""
        centred = self.xy - np.array(self.size, np.float32) / 2
        return centred.view(np.complex64)[:, 0] * np.complex64(np.exp(-1j * self.roll))

    def to_arrays(self) -> Arrays:
        return {
            "size": np.array(self.size),
            "roll": np.array([self.roll]),
            "xy": self.xy.astype(np.float16),
            "levels": self.levels,
            "descriptors": quantized(self.descriptors),
            "thumbnail": self.thumbnail,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LocalFeatures":
        return cls(
            tuple(arrays["size"].tolist()),
            float(arrays["roll"][0]),
            arrays["xy"].astype(np.float32),
            arrays["levels"],
            restored(arrays["descriptors"]),
            arrays["thumbnail"],
        )


def frame_features(image: Image) -> LocalFeatures:
    """Describe a frame of any size at the working resolution."""
    return _features(image, FRAME_FEATURES, finer_levels=0, finest_weight=1)


def view_features(image: Image) -> LocalFeatures:
    """Describe a model view in more detail, so that a frame from close by finds its matches."""
    return _features(image, VIEW_FEATURES, finer_levels=1, finest_weight=0.7)


def _features(image: Image, count: int, finer_levels: int, finest_weight: float) -> LocalFeatures:
    levels = equalized_pyramid(working_copy(image, LEVEL_STEP**finer_levels))
    roll = estimate_roll(levels[ROLL_LEVEL + finer_levels])
    shares, level_of = find_blobs(levels, count, finest_weight)
    sheet, places = lay_out(levels, shares, level_of)
    descriptors = by_halves(lambda half: describe(gradient_histograms(sheet, half, roll)), places)
    thumbnail = levels[THUMBNAIL_LEVEL + finer_levels].astype(np.uint8)
    size = size_of(levels[finer_levels])
    xy = shares * np.array(size, np.float32) - 0.5
    level_of -= finer_levels
    return LocalFeatures(size, roll, xy, level_of, descriptors, thumbnail)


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
