"""The cameras and poses in a COLMAP model's files."""

from pathlib import Path
from typing import Any

import numpy as np

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform

# Each COLMAP model's CameraInfo model, and the number of terms that it takes. COLMAP lists its
# terms in CameraInfo's order, and leaves out trailing zeros.
LENSES = {
    **dict.fromkeys(("SIMPLE_PINHOLE", "PINHOLE"), ("plumb_bob", 0)),
    **dict.fromkeys(("SIMPLE_RADIAL", "RADIAL", "OPENCV"), ("plumb_bob", 5)),
    "FULL_OPENCV": ("rational_polynomial", 8),
    **dict.fromkeys(
        ("SIMPLE_FISHEYE", "FISHEYE", "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "OPENCV_FISHEYE"),
        ("equidistant", 4),
    ),
}

ModelImage = tuple[str, Camera, Transform]


def read_model(model: Path) -> list[ModelImage]:
    """The name, camera and pose of each registered image, by name."""
    import pycolmap

    try:
        reconstruction = pycolmap.Reconstruction(model)
        images = [_image(each) for each in reconstruction.images.values() if each.has_pose]
    except (ValueError, RuntimeError, IndexError, InputError, MemoryError) as error:
        raise InputError(f"cannot read the COLMAP model {model}: {error}") from None
    if not images:
        raise InputError(f"the COLMAP model {model} has no registered image")
    return sorted(images, key=lambda image: image[0])


def _image(image: Any) -> ModelImage:
    matrix = image.cam_from_world().inverse().matrix()
    if (
        not np.allclose(matrix[:, :3] @ matrix[:, :3].T, np.eye(3), atol=0.02)
        or not np.isfinite(matrix).all()
    ):
        raise ValueError(f"the pose of {image.name} is not a rigid transform")
    pose = image.cam_from_world().inverse()
    return (
        image.name,
        _camera(image.camera),
        Transform.from_pose(pose.translation, pose.rotation.quat),
    )


def _camera(camera: Any) -> Camera:
    if camera.model_name not in LENSES:
        raise ValueError(
            f"ROS has nothing like its camera model {camera.model_name}: "
            "run colmap image_undistorter first"
        )
    model, count = LENSES[camera.model_name]
    terms = camera.params[camera.extra_params_idxs()].tolist()
    return Camera(
        camera.width,
        camera.height,
        camera.focal_length_x,
        camera.focal_length_y,
        camera.principal_point_x - 0.5,  # COLMAP's first pixel is centred on (0.5, 0.5)
        camera.principal_point_y - 0.5,
        model,
        (*terms, *[0.0] * (count - len(terms))),
    )
