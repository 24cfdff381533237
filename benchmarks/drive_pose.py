"""Poses on a real drive: with and without a prior, and with wrong calibrations.

python -m benchmarks.drive_pose [--rows 400] [--every 5]

Even rows are mapped and odd rows asked, of the pose stage alone. Priors are simulated.
"""

import argparse
import csv
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from benchmarks.datasets import DATA, database_of, print_table
from benchmarks.pose import HEADER, figures
from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.pose import PoseEstimator
from buildrec_ros.localization.query import Query
from buildrec_ros.localization.result import Location, Pose
from buildrec_ros.threads import limit_threads

PRIORS = {"4 cm, 0.5°": (0.04, 0.5), "30 cm, 2°": (0.3, 2), "1.5 m, 3°": (1.5, 3)}
LENSES = {
    **{f"Focal length x {scale}": (scale, scale) for scale in (0.8, 0.95, 0.98, 1.05, 1.1, 1.2)},
    **{f"fx x {scale}": (scale, 1) for scale in (0.95, 1.1)},
    **{f"k1 of {k1}": (1, 1, k1) for k1 in (-0.2, -0.1, 0.05)},
}


def drive_photos(name: str) -> list[Photo]:
    """The frames of the "first" or the "second" pass, with their calibrations and poses."""
    with (DATA / f"drive/{name}.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    loads = [partial(cv2.imread, str(DATA / "drive" / row["image"]), 0) for row in rows]
    height, width = loads[0]().shape
    photos = []
    for row, load in zip(rows, loads, strict=True):
        camera = Camera(width, height, *(float(row[key]) for key in ("fx", "fy", "cx", "cy")))
        values = [float(row[key]) for key in ("x", "y", "z", "qx", "qy", "qz", "qw")]
        pose = Transform.from_pose(values[:3], values[3:])
        photos.append(Photo(row["image"], load, "road", camera, pose))
    return photos


def with_lens(photos: Sequence[Photo], across: float, down: float, k1: float = 0) -> list[Photo]:
    """The photographs under a calibration whose focal lengths are scaled."""

    def wrong(camera: Camera) -> Camera:
        return replace(camera, fx=across * camera.fx, fy=down * camera.fy, distortion=(k1, 0, 0, 0))

    return [replace(photo, camera=wrong(photo.camera)) for photo in photos]


def prior_near(truth: Transform, metres: float, degrees: float, rng: np.random.Generator) -> Pose:
    deviations = np.repeat([metres, np.radians(degrees)], 3)
    return Pose(truth.moved(rng.normal(0, deviations)), np.diag(deviations**2))


def locate(poses: PoseEstimator, photo: Photo, prior: Pose | None = None) -> Location:
    """With no prior, the pose stage is given the nearest view."""
    views = poses.views_near((prior or photo).map_from_camera)
    return poses.locate(Query(photo.load(), photo.camera), views if prior else views[:1], prior)


def is_wrong(pose: Pose, truth: Transform) -> bool:
    """Whether it is further off than three standard deviations and 0.3 m."""
    deviation = np.sqrt(np.linalg.eigvalsh(pose.covariance[:3, :3])[-1])
    return pose.map_from_camera.distance_to(truth)[0] > max(3 * deviation, 0.3)


def row(poses: PoseEstimator, queries: Sequence[Photo], errors: tuple[float, float] | None) -> list:
    rng, found, seconds = np.random.default_rng(0), [], 0.0
    for photo in queries:
        prior = errors and prior_near(photo.map_from_camera, *errors, rng)
        loaded = replace(photo, load=photo.load().view)
        start = time.process_time()
        found.append(locate(poses, loaded, prior).pose)
        seconds += time.process_time() - start
    pairs = zip(found, queries, strict=True)
    wrong = sum(is_wrong(pose, photo.map_from_camera) for pose, photo in pairs if pose)
    return [*figures(queries, found), wrong, f"{1000 * seconds / len(queries):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400, help="how much of the drive to take")
    parser.add_argument("--every", type=int, default=5, help="of the odd rows, for wrong lenses")
    arguments = parser.parse_args()
    photos = drive_photos("first")[: arguments.rows]
    poses, queries = PoseEstimator(database_of(photos[::2])), photos[1::2]
    limit_threads(1)

    def rows() -> Iterator[list]:
        for name, errors in {"None": None, **PRIORS}.items():
            yield ["True", name, *row(poses, queries, errors)]
        for lens, change in LENSES.items():
            wrong = with_lens(queries[:: arguments.every], *change)
            for name, errors in (("None", None), next(iter(PRIORS.items()))):
                yield [lens, name, *row(poses, wrong, errors)]

    print_table(("Calibration", "Prior", *HEADER, "Past 3σ and 0.3 m", "CPU ms"), rows())


if __name__ == "__main__":
    main()
