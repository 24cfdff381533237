"""COLMAP's robust estimators, on the x and y of rays."""

import pycolmap

from buildrec_ros.arrays import Array
from buildrec_ros.geometry.transform import Transform

NOMINAL_FOCAL_PX = 500.0
_CAMERA = pycolmap.Camera(
    model="SIMPLE_PINHOLE", width=1, height=1, params=[NOMINAL_FOCAL_PX, 0, 0]
)


def relative_pose(ours: Array, theirs: Array, limit_rad: float, trials: int) -> Transform | None:
    """`theirs_from_ours`, with a baseline of one."""
    pixels = NOMINAL_FOCAL_PX * ours[:, :2], NOMINAL_FOCAL_PX * theirs[:, :2]
    options = _ransac(limit_rad, trials)
    found = pycolmap.estimate_relative_pose(_CAMERA, pixels[0], _CAMERA, pixels[1], options)
    return _transform(found["cam2_from_cam1"]) if found else None


def absolute_pose(rays: Array, points: Array, limit_rad: float) -> Transform | None:
    """`map_from_camera`."""
    options = pycolmap.AbsolutePoseEstimationOptions(ransac=_ransac(limit_rad, 1000))
    refinement = pycolmap.AbsolutePoseRefinementOptions(max_num_iterations=5)
    found = pycolmap.estimate_and_refine_absolute_pose(
        NOMINAL_FOCAL_PX * rays[:, :2], points, _CAMERA, options, refinement
    )
    return _transform(found["cam_from_world"]).inverse() if found else None


def _ransac(limit_rad: float, trials: int) -> pycolmap.RANSACOptions:
    options = pycolmap.RANSACOptions(max_error=NOMINAL_FOCAL_PX * limit_rad, random_seed=0)
    options.min_num_trials, options.max_num_trials, options.confidence = (
        min(trials, 20),
        trials,
        0.99,
    )
    return options


def _transform(rigid: pycolmap.Rigid3d) -> Transform:
    return Transform(rigid.rotation.matrix(), rigid.translation.copy())
