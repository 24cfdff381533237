"""Rigid transforms, similarities, and how they carry a pose's covariance."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from buildrec_ros.arrays import Array

_EYE = np.eye(6)


@dataclass(frozen=True, eq=False)
class Transform:
    """`a_from_b` takes points in frame b to frame a, so it is also the pose of b in a.

    Optical frames have x right, y down and z forward. Quaternions are x, y, z, w. They are
    converted here, since SciPy's rotations take longer to import than a database takes to open.
    """

    rotation: Array
    translation: Array

    @classmethod
    def identity(cls) -> Transform:
        return cls(np.eye(3), np.zeros(3))

    @classmethod
    def from_pose(cls, position: ArrayLike, quaternion: ArrayLike) -> Transform:
        """The quaternion is normalised. One that is zero or not finite raises ValueError."""
        values = np.array(quaternion, float)
        norm = np.linalg.norm(values)
        if not 0 < norm < np.inf:
            raise ValueError(f"quaternion {values.tolist()} is not a rotation")
        cross = skew(values[:3] / norm)
        rotation = np.eye(3) + 2 * values[3] / norm * cross + 2 * cross @ cross
        return cls(rotation, np.array(position, float))

    @classmethod
    def from_rotation_vector(cls, vector: ArrayLike, position: ArrayLike = (0, 0, 0)) -> Transform:
        return cls(_rotation(*np.asarray(vector, float).tolist()), np.array(position, float))

    @property
    def quaternion(self) -> Array:
        """Of unit length, with w at least zero."""
        return np.array(_quaternion(self.rotation))

    @property
    def rotation_vector(self) -> Array:
        """The rotation's axis, scaled to its angle in radians."""
        return np.array(_rotation_vector(self.rotation))

    def inverse(self) -> Transform:
        return Transform(self.rotation.T, -self.rotation.T @ self.translation)

    def apply(self, points: Array) -> Array:
        return np.asarray(points @ self.rotation.T + self.translation)

    def __matmul__(self, other: Transform) -> Transform:
        return Transform(self.rotation @ other.rotation, self.apply(other.translation))

    def distance_to(self, other: Transform) -> tuple[float, float]:
        """How far apart two poses in one frame are, in metres and degrees."""
        difference = self.difference_to(other).tolist()
        return math.hypot(*difference[:3]), math.degrees(math.hypot(*difference[3:]))

    def difference_to(self, other: Transform) -> Array:
        """The six numbers that a ROS covariance describes: a shift, and a turn about fixed axes."""
        shift = (other.translation - self.translation).tolist()
        return np.array(shift + _rotation_vector(other.rotation @ self.rotation.T))

    def moved(self, difference: Array) -> Transform:
        """The pose that lies at this `difference_to`."""
        turn = _rotation(*difference[3:].tolist())
        return Transform(turn @ self.rotation, self.translation + difference[:3])

    def interpolate(self, other: Transform, fraction: float) -> Transform:
        """The pose part of the way to another: along the straight line and the shortest turn."""
        return self.moved(fraction * self.difference_to(other))


@dataclass(frozen=True, eq=False)
class Similarity:
    """Scales points, then applies a rigid transform."""

    scale: float
    rigid: Transform

    def apply(self, points: Array) -> Array:
        return self.rigid.apply(self.scale * points)

    def apply_to_pose(self, pose: Transform) -> Transform:
        return self.rigid @ Transform(pose.rotation, self.scale * pose.translation)


def skew(vector: Array) -> Array:
    """The matrix of the cross product with this vector."""
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], float)


def is_unit(quaternion: Iterable[float]) -> bool:
    """Whether the length is one, allowing for values rounded to two decimals."""
    return abs(math.hypot(*quaternion) - 1) <= 0.01


def carry_covariance(covariance: Array, lever_arm: Array) -> Array:
    """A pose's 6 x 6 covariance, for a point fixed to it at this offset along the map's axes."""
    jacobian = _EYE.copy()
    jacobian[:3, 3:] = skew(-lever_arm)
    return jacobian @ covariance @ jacobian.T


def base_pose(
    map_from_camera: Transform, covariance: Array, base_from_camera: Transform
) -> tuple[Transform, Array]:
    """`map_from_base` and its covariance, from the camera's pose and its mounting."""
    map_from_base = map_from_camera @ base_from_camera.inverse()
    lever_arm = map_from_base.translation - map_from_camera.translation
    return map_from_base, carry_covariance(covariance, lever_arm)


# A tracked frame converts a dozen rotations, and plain floats do that several times faster.


def _rotation(x: float, y: float, z: float) -> Array:
    """Rodrigues's formula."""
    half = math.hypot(x, y, z) / 2
    if not 0 < half < math.inf:
        return np.eye(3) * (1 if half == 0 else math.nan)
    scale, w = math.sin(half) / half / 2, math.cos(half)
    x, y, z = scale * x, scale * y, scale * z
    return 2 * np.array(
        [
            [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
            [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
            [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
        ]
    )


def _quaternion(rotation: Array) -> list[float]:
    (a, b, c), (d, e, f), (g, h, i) = rotation.tolist()
    multiples = [  # Shepperd's method: the one with the largest diagonal term is the most exact
        (1 + a - e - i, b + d, c + g, h - f),
        (b + d, 1 - a + e - i, f + h, c - g),
        (c + g, f + h, 1 - a - e + i, d - b),
        (h - f, c - g, d - b, 1 + a + e + i),
    ]
    values = multiples[max(range(4), key=lambda k: multiples[k][k])]
    length = math.copysign(math.hypot(*values), values[3])
    return [each / length for each in values]


def _rotation_vector(rotation: Array) -> list[float]:
    *axis, w = _quaternion(rotation)
    sine = math.hypot(*axis)
    scale = 2 * math.atan2(sine, w) / sine if sine else 0.0
    return [scale * each for each in axis]
