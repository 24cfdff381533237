"""A frame to be located, and what is measured in it, each at most once."""

from functools import cached_property

from buildrec_ros.arrays import Image
from buildrec_ros.features.image import shrink, size_of
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.errors import NoPoseError
from buildrec_ros.geometry.feature_image import FeatureImage, detect

SIDE_PX = 1024


class Query:
    """Grey or BGR pixels with their calibration."""

    def __init__(self, image: Image, camera: Camera) -> None:
        self._given = size_of(image), camera.size
        self._image = shrink(image, SIDE_PX)
        self.camera = camera.resized(*size_of(self._image))

    def check_size(self) -> None:
        actual, calibrated = ("{}x{}".format(*size) for size in self._given)
        if actual != calibrated:
            raise NoPoseError(
                f"the calibration is for {calibrated} pixels, but the frame has {actual}"
            )

    @cached_property
    def coarse(self) -> FeatureImage:
        """Few features, which settle most frames."""
        return self._detect(75_000, 450)

    @cached_property
    def fine(self) -> FeatureImage:
        """Many features, at four times the cost."""
        return self._detect(350_000, 2000)

    def _detect(self, pixel_count: int, feature_count: int) -> FeatureImage:
        features = detect(self._image, self.camera, pixel_count, feature_count)
        return FeatureImage(self._image, self.camera, features)
