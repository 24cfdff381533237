"""A calibrated image with the features by which poses are found."""

from functools import cached_property

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import rescale_points, shrink, size_of, to_grey
from buildrec_ros.features.sift import root_sift
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.patches import Pyramid, Tracks, local_warps, pyramid, track

ALL = slice(None)
MAX_DISTANCE_RATIO = 0.85
OBLIQUE_SQUEEZE = 0.55
MIN_CONTRAST = 0.01  # a quarter of OpenCV's default, for dim scenes; the count is the real limit


def detect(
    image: Image, camera: Camera, pixel_count: int, feature_count: int, squeeze: float = 1
) -> Arrays:
    """The strongest SIFT features of a copy of about `pixel_count` pixels.

    A `squeeze` below one narrows the copy, as seeing a facade from the side does.
    """
    scale = np.sqrt(pixel_count / (image.shape[0] * image.shape[1]))
    small = shrink(to_grey(image), round(scale * max(image.shape[:2])))
    if squeeze < 1:
        small = cv2.resize(small, None, fx=squeeze, fy=1, interpolation=cv2.INTER_AREA)
    detector = cv2.SIFT.create(feature_count, contrastThreshold=MIN_CONTRAST)
    keypoints, descriptors = detector.detectAndCompute(small, None)
    if not keypoints:
        return {"xy": np.zeros((0, 2), np.float32), "descriptors": np.zeros((0, 128), np.uint8)}
    xy = np.asarray(cv2.KeyPoint.convert(keypoints)) - 0.25  # OpenCV's doubling shifts them
    xy = rescale_points(xy, size_of(small), size_of(image))
    kept = np.flatnonzero(np.isfinite(camera.rays(xy)).all(1))[:feature_count]
    return {"xy": xy[kept], "descriptors": descriptors[kept].astype(np.uint8)}


class FeatureImage:
    """An image, its camera and its features. `rays` are the features' directions (x, y, 1)."""

    def __init__(self, image: Image, camera: Camera, features: Arrays) -> None:
        self.camera, self._image = camera, to_grey(image)
        self.xy, self._descriptors = features["xy"].astype(float), features["descriptors"]
        self.rays = camera.rays(self.xy)

    @cached_property
    def pyramid(self) -> Pyramid:
        return pyramid(self._image)

    @cached_property
    def oblique(self) -> "FeatureImage":
        """The same image with the features that an oblique view would have, as in ASIFT."""
        features = detect(self._image, self.camera, self._image.size, len(self.xy), OBLIQUE_SQUEEZE)
        return FeatureImage(self._image, self.camera, features)

    @cached_property
    def descriptors(self) -> Array:
        return root_sift(self._descriptors)

    def match(self, other: "FeatureImage") -> tuple[Array, Array, Array]:
        """Our and the other's features that pass Lowe's ratio test, each once, with the ratios.

        A ratio is low only if the match has no look-alike in either image.
        """
        if not len(self.xy) or len(other.xy) < 2:
            return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
        similarity = self.descriptors @ other.descriptors.T
        ours, theirs = np.arange(len(similarity)), similarity.argmax(1)
        best = similarity[ours, theirs]
        similarity[ours, theirs] = -1
        ratio = np.sqrt((1.0001 - best) / (1.0001 - similarity.max(1)))
        ours = np.argsort(ratio, kind="stable")[: np.sum(ratio < MAX_DISTANCE_RATIO)]
        # SIFT repeats a position for each of its orientations.
        ours = ours[first_at_each(other.xy[theirs[ours]])]
        ours = ours[first_at_each(self.xy[ours])]
        similarity[np.arange(len(best)), theirs] = best
        similarity[ours, theirs[ours]] = -1
        backward = np.sqrt((1.0001 - best[ours]) / (1.0001 - similarity.max(0)[theirs[ours]]))
        return ours, theirs[ours], np.maximum(ratio[ours], backward)

    def refine_matches(
        self, features: Array, target: "FeatureImage", target_xy: Array, wanted: Array | slice = ALL
    ) -> Tracks:
        """Where exactly the `wanted` ones of our features lie in the target, given all matches."""
        xy = self.xy[features]
        warps = local_warps(xy, target_xy)[wanted]
        return track(self.pyramid, target.pyramid, xy[wanted], target_xy[wanted], warps)


def first_at_each(xy: Array) -> Array:
    """The indices, in order, of the points that are the first at their position."""
    return np.sort(np.unique(xy[:, 0] + 1j * xy[:, 1], return_index=True)[1])
