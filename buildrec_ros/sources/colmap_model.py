"""The cameras and poses in a COLMAP model's files."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from buildrec_ros.errors import InputError, x86_only
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform, is_unit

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
CAMERA_BYTES, IMAGE_BYTES, POINT_BYTES = 24, 64, 24  # the fixed part of each binary record
MAX_NAME_BYTES = 4096

ModelImage = tuple[str, Camera, Transform]


def read_model(model: Path) -> list[ModelImage]:
    """The name, camera and pose of each registered image, by name."""
    suffix = ".bin" if (model / "cameras.bin").exists() else ".txt"
    try:
        reconstruction = _without_points(model, suffix)
        if suffix == ".bin":
            _check_cameras(model / "cameras.bin", reconstruction.cameras.values())
        images = [_image(each) for each in reconstruction.images.values() if each.has_pose]
    except (ValueError, RuntimeError, IndexError, InputError) as error:
        raise InputError(f"cannot read the COLMAP model {model}: {str(error).strip()}") from None
    if not images:
        raise InputError(f"the COLMAP model {model} has no registered image")
    return sorted(images, key=lambda image: image[0])


def _without_points(model: Path, suffix: str) -> Any:
    """The points are most of a model, and the database triangulates its own."""
    with x86_only("that"):
        import pycolmap

    if suffix == ".bin":
        _check_images(model / "images.bin")
    with tempfile.TemporaryDirectory() as folder:
        for name in (f"cameras{suffix}", f"images{suffix}"):
            Path(folder, name).symlink_to((model / name).resolve())
        Path(folder, f"points3D{suffix}").write_bytes(bytes(8) if suffix == ".bin" else b"")
        return pycolmap.Reconstruction(folder)


# pycolmap reads on past the end of a binary file, so these two check that the records fill it.
def _check_images(path: Path) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        count, end = int.from_bytes(file.read(8), "little"), 8
        while count and end < size:
            file.seek(end + IMAGE_BYTES)
            name, _, rest = file.read(MAX_NAME_BYTES).partition(b"\0")
            end += IMAGE_BYTES + len(name) + 9 + POINT_BYTES * int.from_bytes(rest[:8], "little")
            count -= 1
    if count or end != size:
        raise InputError("images.bin is cut short or damaged")


def _check_cameras(path: Path, cameras: Iterable[Any]) -> None:
    if path.stat().st_size != 8 + sum(CAMERA_BYTES + camera.params.nbytes for camera in cameras):
        raise InputError("cameras.bin is cut short or damaged")


def _image(image: Any) -> ModelImage:
    pose = image.cam_from_world()
    position, quaternion = pose.translation, pose.rotation.quat
    if not (math.hypot(*position) < 1e12 and is_unit(quaternion)):
        raise InputError(f"the pose of {image.name} is not a rigid transform")
    return image.name, _camera(image.camera), Transform.from_pose(position, quaternion).inverse()


def _camera(camera: Any) -> Camera:
    if camera.model_name not in LENSES:
        raise InputError(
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
