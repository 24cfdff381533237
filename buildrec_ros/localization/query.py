"""A frame to be located."""

from buildrec_ros.arrays import Image
from buildrec_ros.features.image import shrink, size_of, to_grey
from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.geometry.calibrated_image import CalibratedImage
from buildrec_ros.geometry.camera import Camera

SIDE_PX = 1024


class Query(CalibratedImage):
    """A frame of any size. `fault` says why its calibration cannot be used."""

    def __init__(self, image: Image, camera: Camera, features: LocalFeatures | None = None) -> None:
        small = shrink(to_grey(image), SIDE_PX)
        size = size_of(small)
        super().__init__(small, camera if camera.size == size else camera.resized(*size), features)
        self.given_camera, self.fault = camera, ""
        if camera.size != size_of(image):
            self.fault = (
                f"the calibration is for {camera.width}x{camera.height} pixels, "
                f"but the frame has {image.shape[1]}x{image.shape[0]}"
            )
