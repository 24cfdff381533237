"""Turning the frames of a camera that is mounted upside down or on its side."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from buildrec_ros.arrays import Image
from buildrec_ros.database.facts import Photo
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.result import Recognition

ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
MAX_PITCH = math.radians(60)  # a camera that looks further up or down has no upright


@dataclass(frozen=True)
class Turn:
    """A clockwise turn of an image, and with it of the optical frame about its z axis."""

    degrees: int = 0

    def __post_init__(self) -> None:
        if self.degrees not in (0, *ROTATIONS):
            raise InputError(f"rotate must be 0, 90, 180 or 270 degrees, not {self.degrees}")

    @classmethod
    def upright(cls, level_from_camera: Transform | None) -> Turn:
        """The turn that rights a camera with this pose in a frame whose z is up."""
        x, y, _ = -level_from_camera.rotation[2] if level_from_camera else (0, 0, 0)
        if math.hypot(x, y) < math.cos(MAX_PITCH):
            return cls()
        return cls(round(math.atan2(x, y) / (math.pi / 2)) % 4 * 90)

    def image(self, image: Image) -> Image:
        return cv2.rotate(image, ROTATIONS[self.degrees]) if self.degrees else image

    def camera(self, camera: Camera | None) -> Camera | None:
        for _ in range(self.degrees // 90):
            camera = camera and camera.turned_clockwise()
        return camera

    def photo(self, photo: Photo) -> Photo:
        """The photograph as if its camera had been turned."""
        pose = photo.map_from_camera
        return replace(
            photo,
            load=lambda: self.image(photo.load()),
            camera=self.camera(photo.camera),
            map_from_camera=pose and pose @ self._turned_from_camera.inverse(),
        )

    def undo(self, result: Recognition) -> Recognition:
        """The answer to a turned image, with the poses of the camera's own optical frame."""
        if not self.degrees:
            return result
        pose, relative, back = result.pose, result.relative_pose, self._turned_from_camera
        if pose:
            pose = replace(pose, map_from_camera=pose.map_from_camera @ back)
        if relative:
            turned = Transform.from_pose(np.zeros(3), relative.orientation)
            relative = replace(relative, orientation=(turned @ back).quaternion)
        return replace(result, pose=pose, relative_pose=relative)

    @property
    def _turned_from_camera(self) -> Transform:
        return Transform.from_rotation_vector((0, 0, math.radians(self.degrees)))
