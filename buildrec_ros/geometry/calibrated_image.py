"""An image with its camera, and what is measured in it, each at most once."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import cv2
import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.features.image import rescale_points, size_of, to_grey
from buildrec_ros.features.local import LocalFeatures, dense_features, frame_features
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.keypoints import Keypoints
from buildrec_ros.geometry.patches import Pyramid, pyramid

OBLIQUE_SQUEEZE = 0.55


class CalibratedImage:
    """Grey or BGR pixels. Their `frame_features` and `dense_features` may be at hand."""

    def __init__(
        self,
        image: Image,
        camera: Camera,
        features: LocalFeatures | None = None,
        dense: LocalFeatures | None = None,
    ) -> None:
        self._image, self.camera = to_grey(image), camera
        self._features, self._dense = features, dense

    def seen_by(self, camera: Camera) -> CalibratedImage:
        """The same pixels and pyramid under another calibration."""
        other = CalibratedImage(self._image, camera)
        other.pyramid = copy(self.pyramid)
        return other

    @cached_property
    def pyramid(self) -> Pyramid:
        return pyramid(self._image)

    @cached_property
    def coarse(self) -> Keypoints:
        """Few features, strongest first, which settle most frames."""
        return self._placed(self._features or frame_features(self._image))

    @cached_property
    def fine(self) -> Keypoints:
        """Twice as many, down to a smaller size."""
        return self._placed(self._dense or dense_features(self._image))

    @cached_property
    def oblique(self) -> Keypoints:
        """Those of a narrowed copy, which is how a facade looks from the side, as in ASIFT."""
        narrow = cv2.resize(
            self._image, None, fx=OBLIQUE_SQUEEZE, fy=1, interpolation=cv2.INTER_AREA
        )
        return self._placed(dense_features(narrow))

    def _placed(self, features: LocalFeatures) -> Keypoints:
        xy = rescale_points(features.xy, features.size, size_of(self._image)).astype(float).round()
        found = Keypoints(xy, self.camera.rays(xy), features.descriptors)
        return found.only(np.isfinite(found.rays[:, 0]))
