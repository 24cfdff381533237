"""A database's posed views as a COLMAP project: `images/`, and a text model in `sparse/`."""

import re
from pathlib import Path

import cv2
import numpy as np

from buildrec_ros.database.atomic import writing
from buildrec_ros.database.database import Database
from buildrec_ros.errors import InputError
from buildrec_ros.features.image import to_bgr
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.mapped_view import MappedView

POINTS_PER_VIEW = 300


def write_colmap(database: Database, folder: Path) -> int:
    """Gives the number of images. Each point's track is the one view that measured it."""
    if not any(view.map_from_lens for view in database.views):
        raise InputError(f"{database.path} has no calibrated view with a pose")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists: choose another name for the model")
    with writing(folder):
        (folder / "sparse").mkdir(parents=True)
        with (
            (folder / "sparse/images.txt").open("w", encoding="utf-8") as images,
            (folder / "sparse/points3D.txt").open("w", encoding="utf-8") as points,
        ):
            cameras, count = dict[Camera, int](), 0
            for index, view in enumerate(database.views):
                if view.camera and (pose := view.map_from_lens):
                    name = re.sub(r"[^\w-]", "_", view.landmark) + f"/{index:06d}.jpg"
                    seen, lines = _save(database, index, folder / "images" / name)
                    rectified = np.reshape(view.camera.rectification or np.eye(3), (3, 3))
                    from_map = Transform(rectified, np.zeros(3)) @ pose.inverse()
                    camera = cameras.setdefault(view.camera, len(cameras) + 1)
                    numbers = *np.roll(from_map.quaternion, 1), *from_map.translation
                    print(index + 1, *numbers, camera, f"{name}\n{seen}", file=images)
                    points.writelines(lines)
                    count += 1
        lines = [f"{number} {_lens(camera)}\n" for camera, number in cameras.items()]
        (folder / "sparse/cameras.txt").write_text("".join(lines), encoding="utf-8")
    return count


def _save(database: Database, index: int, path: Path) -> tuple[str, list[str]]:
    """Write the view's image, and give its line of features and its lines of points."""
    image, row = to_bgr(database.images[index]), database.derived("points")[index]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    if not row:
        return "", []
    view, seen, lines = MappedView(database, index, row), [], []
    for at, feature in enumerate(np.flatnonzero(np.isfinite(view.points[:, 0]))[:POINTS_PER_VIEW]):
        number, (x, y) = index * POINTS_PER_VIEW + at + 1, view.xy[feature]
        seen.append(f"{x + 0.5:.2f} {y + 0.5:.2f} {number}")
        fields = (
            number,
            *view.points[feature].round(4),
            *image[int(y), int(x), ::-1],
            0,
            index + 1,
            at,
        )
        lines.append(" ".join(map(str, fields)) + "\n")
    return " ".join(seen), lines


def _lens(camera: Camera) -> str:
    terms = [*camera.distortion, *[0.0] * 8]
    if any(terms[8:]):
        raise InputError(f"COLMAP has no lens model with {len(camera.distortion)} coefficients")
    model, count = ("FULL_OPENCV", 8) if any(terms[4:]) else ("OPENCV", 4)
    if camera.model == "equidistant":
        model = "OPENCV_FISHEYE"
    elif not any(terms):
        model, count = "PINHOLE", 0
    centre = camera.cx + 0.5, camera.cy + 0.5  # COLMAP's first pixel is centred on (0.5, 0.5)
    return " ".join(map(str, (model, *camera.size, camera.fx, camera.fy, *centre, *terms[:count])))
