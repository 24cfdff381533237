"""Camera calibration."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Camera:
    """The calibration of images of one size. Pixel centres lie on integers.

    `model` and `distortion` are those of sensor_msgs/CameraInfo. `rectification` is its R, row by
    row, for rectified images, and empty otherwise. `focal_error` is the focal length's relative
    standard deviation: zero for a calibrated camera, more for one read from EXIF.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    rectification: tuple[float, ...] = ()
    focal_error: float = 0.0

    def resized(self, width: int, height: int) -> Camera:
        """The calibration of a resized copy of the image."""
        across, down = width / self.width, height / self.height
        return replace(
            self,
            width=width,
            height=height,
            fx=self.fx * across,
            fy=self.fy * down,
            cx=(self.cx + 0.5) * across - 0.5,
            cy=(self.cy + 0.5) * down - 0.5,
        )
