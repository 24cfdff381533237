"""Camera calibration, as sensor_msgs/CameraInfo defines it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.errors import InputError

COEFFICIENT_COUNTS = {
    "plumb_bob": (4, 5, 8),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
}
MODEL_ALIASES = {"fisheye": "equidistant"}
RECTIFIED = "rectified"
"""The `distortion_model` by which `replay` marks images whose topic has lost its name."""
MAX_OFF_CENTRE = 0.24  # of the image's side; a calibration for half the size is off by 0.25
MAX_RAY_SLOPE = math.tan(math.radians(75))
_UNDISTORTION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # its names in OpenCV 4 and 5


@dataclass(frozen=True)
class Camera:
    """The calibration of images of one size. Pixel centres lie on integers.

    `model` and `distortion` are those of sensor_msgs/CameraInfo. `rectification` is its R, row by
    row, for rectified images, and empty otherwise. `focal_error` is the focal length's relative
    standard deviation: zero for a calibrated camera, more for one read from EXIF. `lens_offset` is
    where the second lens of a rectified stereo pair sits in the pair's optical frame.

    Values that no camera can have raise InputError.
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
    lens_offset: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion, *self.rectification)
        if not all(map(math.isfinite, (*numbers, *self.lens_offset))):
            raise InputError("the calibration holds a value that is not finite")
        if min(self.fx, self.fy) <= 0:
            raise InputError(f"focal lengths must be positive, not {self.fx:g} and {self.fy:g}")
        if min(self.width, self.height) <= 0:
            raise InputError(f"the calibration is for {self.width}x{self.height} pixels")
        if self.model not in COEFFICIENT_COUNTS:
            known = ", ".join(COEFFICIENT_COUNTS)
            raise InputError(f"distortion model '{self.model}' is not one of {known}")
        counts = COEFFICIENT_COUNTS[self.model]
        if any(self.distortion) and len(self.distortion) not in counts:
            raise InputError(
                f"distortion model {self.model} takes {' or '.join(map(str, counts))} "
                f"coefficients, not {len(self.distortion)}"
            )

    @classmethod
    def from_info(cls, info: Any, rectified: bool = False) -> Camera:
        """The calibration of the raw or rectified images that go with a CameraInfo.

        `info` is any object with that message's fields, in ROS 2's or ROS 1's spelling. One that
        cannot be used raises InputError, whose message is the reason for giving no pose.
        """
        k, d, r, p = (
            np.array(getattr(info, name if hasattr(info, name) else name.upper()), float).ravel()
            for name in "kdrp"
        )
        if k[0] == 0:
            raise InputError("the camera is not calibrated: K in its CameraInfo is zero")
        size = int(info.width), int(info.height)
        if rectified or info.distortion_model == RECTIFIED:
            if not (p.any() or d.any()):  # a hand-made CameraInfo often has K alone
                p = np.column_stack([k.reshape(3, 3), np.zeros(3)]).ravel()
            full = cls._rectified(size, r, p)
        else:
            model = info.distortion_model.lower() or ("" if d.any() else "plumb_bob")
            model = MODEL_ALIASES.get(model, model)
            fx, fy, cx, cy = k[[0, 4, 2, 5]].tolist()
            full = cls(*size, fx, fy, cx, cy, model, tuple(d.tolist()))
        full.check_centre()
        return full._windowed(info.roi, int(info.binning_x) or 1, int(info.binning_y) or 1)

    @classmethod
    def _rectified(cls, size: tuple[int, int], r: Array, p: Array) -> Camera:
        if p[0] == 0 or p[5] == 0:
            raise InputError("the images are rectified, but P in their CameraInfo is zero")
        fx, fy, cx, cy, tx, ty = p[[0, 5, 2, 6, 3, 7]].tolist()
        camera = cls(*size, fx, fy, cx, cy)
        if tx or ty:  # P then projects from the first camera's rectified frame, so R is used up
            return replace(camera, lens_offset=(-tx / fx, -ty / fy, 0.0))
        if r.any() and not np.allclose(r.reshape(3, 3) @ r.reshape(3, 3).T, np.eye(3), atol=0.01):
            raise InputError("R in the CameraInfo is not a rotation")
        return replace(camera, rectification=tuple(r.tolist()) if r.any() else ())

    def _windowed(self, roi: Any, binning_x: int, binning_y: int) -> Camera:
        """REP 104: the region of interest is cut out first, and then binned."""
        left, top = int(roi.x_offset), int(roi.y_offset)
        width, height = int(roi.width) or self.width, int(roi.height) or self.height
        if left + width > self.width or top + height > self.height:
            raise InputError(
                f"the region of interest, {width}x{height} at ({left}, {top}), leaves the "
                f"calibrated image of {self.width}x{self.height}"
            )
        return replace(
            self,
            width=width // binning_x,
            height=height // binning_y,
            fx=self.fx / binning_x,
            fy=self.fy / binning_y,
            cx=(self.cx - left) / binning_x,
            cy=(self.cy - top) / binning_y,
        )

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def focal_px(self) -> float:
        return math.sqrt(self.fx * self.fy)

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def check_centre(self) -> None:
        """Refuse the calibration of an uncropped image if its principal point is far off centre."""
        if max(abs(self.cx / self.width - 0.5), abs(self.cy / self.height - 0.5)) > MAX_OFF_CENTRE:
            raise InputError(
                f"the principal point ({self.cx:.0f}, {self.cy:.0f}) is far from the centre of "
                f"{self.width}x{self.height} pixels: is the calibration for another size?"
            )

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

    def turned_clockwise(self) -> Camera:
        """The calibration of the image turned by 90°, in an optical frame that turns with it."""
        d = list(self.distortion)
        if self.model != "equidistant":
            # The tangential, thin-prism and tilt coefficients are vectors in the image plane.
            for x, y in ((3, 2), (8, 10), (9, 11), (12, 13)):
                if max(x, y) < len(d):
                    d[x], d[y] = -d[y], d[x]
        turn, r = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), self.rectification
        right, down, forward = self.lens_offset
        return replace(
            self,
            width=self.height,
            height=self.width,
            fx=self.fy,
            fy=self.fx,
            cx=self.height - 1 - self.cy,
            cy=self.cx,
            distortion=tuple(d),
            rectification=r and tuple((turn @ np.reshape(r, (3, 3)) @ turn.T).ravel().tolist()),
            lens_offset=(-down, right, forward),
        )

    def rays(self, pixels: Array) -> Array:
        """The directions (x, y, 1) of n x 2 pixels in the optical frame.

        They are NaN where the lens model has no inverse, and more than 75° off the axis.
        """
        xy = (pixels - np.array([self.cx, self.cy])) / (self.fx, self.fy)
        if self._distorts and len(xy):
            given = np.array(pixels, float)[:, None]
            if self.model == "equidistant":
                xy = cv2.fisheye.undistortPoints(given, self.matrix, self._coefficients)[:, 0]
            else:
                lens = self.matrix, self._coefficients
                xy = _undistort(given, *lens, R=None, P=None, criteria=_UNDISTORTION).reshape(-1, 2)
            returns = np.linalg.norm(self._distort(xy) - pixels, axis=1) < 0.1
            xy[~returns | (np.linalg.norm(xy, axis=1) > MAX_RAY_SLOPE)] = np.nan
        rays = np.column_stack([xy, np.ones(len(xy))])
        if self.rectification:
            rays = rays @ np.reshape(self.rectification, (3, 3))
        return rays / rays[:, 2:]

    def project(self, points: Array) -> Array:
        """The pixels of n x 3 points along the optical frame's axes; NaN behind the lens."""
        if self.rectification:
            points = points @ np.reshape(self.rectification, (3, 3)).T
        return self._distort(points[:, :2] / np.where(points[:, 2:] > 0, points[:, 2:], np.nan))

    @property
    def _distorts(self) -> bool:
        return self.model == "equidistant" or any(self.distortion)

    @property
    def _coefficients(self) -> Array:
        return np.array(self.distortion, float) if any(self.distortion) else np.zeros(4)

    def _distort(self, xy: Array) -> Array:
        if not (self._distorts and len(xy)):
            return xy * (self.fx, self.fy) + (self.cx, self.cy)
        lens = self.matrix, self._coefficients
        if self.model == "equidistant":
            return cv2.fisheye.distortPoints(np.array(xy, float)[:, None], *lens)[:, 0]
        points = np.column_stack([xy, np.ones(len(xy))])
        return cv2.projectPoints(points, np.zeros(3), np.zeros(3), *lens)[0].reshape(-1, 2)
