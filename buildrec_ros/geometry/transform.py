"""Rigid transforms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from buildrec_ros.arrays import Array


@dataclass(frozen=True, eq=False)
class Transform:
    """`a_from_b` takes points in frame b to frame a, so it is also the pose of b in a.

    Optical frames have x right, y down and z forward. Quaternions are x, y, z, w.
    """

    rotation: Array
    translation: Array

    @classmethod
    def from_pose(cls, position: ArrayLike, quaternion: ArrayLike) -> Transform:
        return cls(Rotation.from_quat(quaternion).as_matrix(), np.array(position, float))

    @property
    def quaternion(self) -> Array:
        return np.asarray(Rotation.from_matrix(self.rotation).as_quat())

    def inverse(self) -> Transform:
        return Transform(self.rotation.T, -self.rotation.T @ self.translation)

    def apply(self, points: Array) -> Array:
        return np.asarray(points @ self.rotation.T + self.translation)

    def __matmul__(self, other: Transform) -> Transform:
        return Transform(self.rotation @ other.rotation, self.apply(other.translation))

    def distance_to(self, other: Transform) -> tuple[float, float]:
        """How far apart two poses in one frame are, in metres and degrees."""
        turn = Rotation.from_matrix(self.rotation.T @ other.rotation).magnitude()
        return float(np.linalg.norm(self.translation - other.translation)), float(np.degrees(turn))
