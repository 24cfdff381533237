"""Where all views were taken, as arrays that are read at once."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.facts import View
from buildrec_ros.database.map_frame import MapFrame

MAX_STEP_M = 50.0  # between views that follow each other


@dataclass(frozen=True)
class Positions:
    """A row for each view: x, y, z, qx, qy, qz, qw; `Geotag.row`; a hash of the sequence; and
    `View.pose_error`.

    What a view lacks is NaN, and the hash is 0.
    """

    poses: Array
    geotags: Array
    sequences: Array
    pose_errors: Array

    @classmethod
    def of(cls, views: Iterable[View]) -> "Positions":
        poses, geotags, sequences, errors = [], [], [], []
        for view in views:
            pose = view.map_from_camera
            poses.append([*pose.translation, *pose.quaternion] if pose else [np.nan] * 7)
            geotags.append(view.geotag.row if view.geotag else np.full(5, np.nan))
            errors.append(view.pose_error)
            sequences.append(zlib.crc32(view.sequence.encode()))
        return cls(
            np.reshape(poses, (-1, 7)),
            np.reshape(geotags, (-1, 5)),
            np.array(sequences, np.uint32),
            np.array(errors, float).reshape(-1, 2),
        )

    @property
    def is_posed(self) -> Array:
        return np.isfinite(self.poses[:, 0])

    @property
    def is_geotagged(self) -> Array:
        return np.isfinite(self.geotags[:, 0])

    def viewpoints(self, frame: MapFrame) -> Array:
        """Rows of x, y, z, the optical axis's yaw and the error: by the metric pose, or geotag."""
        viewpoints = frame.viewpoints_of(self.geotags)
        if frame.metric:
            x, y, z, w = self.poses[:, 3:].T
            yaws = np.arctan2(y * z - x * w, x * z + y * w)
            errors = np.hypot(self.pose_errors[:, 0], frame.alignment_error_m)
            viewpoints[self.is_posed] = np.c_[self.poses[:, :3], yaws, errors][self.is_posed]
        return viewpoints

    def follows(self, viewpoints: Array) -> Array:
        """Whether each view comes right after the one before it in a recording."""
        same = (self.sequences[1:] == self.sequences[:-1]) & (self.sequences[1:] != 0)
        jumps = np.linalg.norm(np.diff(viewpoints[:, :2], axis=0), axis=1) > MAX_STEP_M
        return np.concatenate([[False], same & ~jumps])
