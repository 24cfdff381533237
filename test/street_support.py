"""Fixtures of a small rendered street. Copy a file before changing it: all tests share them."""

import csv

import cv2
import pytest

from buildrec_ros.mapping.editing import build_database
from buildrec_ros.simulation import OVERCAST, Street


@pytest.fixture(scope="session")
def street():
    """Bakery, library, pharmacy, hotel (the library's twin), museum, three unknown buildings."""
    return Street(seed=0, known=5, unknown=3)


@pytest.fixture(scope="session")
def street_database(street, tmp_path_factory):
    """The path of a posed database with three views of each landmark."""
    path = tmp_path_factory.mktemp("street_database") / "street.db"
    build_database(street.references(), path)
    return path


@pytest.fixture(scope="session")
def street_folder(street, tmp_path_factory):
    """The same views as <landmark>/<number>.png."""
    folder = tmp_path_factory.mktemp("street") / "references"
    for photo in street.references().photos:
        (folder / photo.landmark).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / photo.name), photo.load())
    return folder


@pytest.fixture(scope="session")
def street_manifest(street, street_folder):
    """A CSV manifest of that folder, with poses and intrinsics."""
    rows = [
        (f"references/{photo.name}", photo.landmark, photo.map_from_camera)
        for photo in street.references().photos
    ]
    return write_manifest(street_folder.parent / "references.csv", rows, street.camera)


@pytest.fixture(scope="session")
def street_queries(street, tmp_path_factory):
    """A manifest of a new view of each landmark, in order, and then of an unknown building."""
    folder, rows = tmp_path_factory.mktemp("street_queries"), []
    for number, building in enumerate([*street.known, street.unknown[-1]]):
        pose = street.view_of(building, 12, 10)
        cv2.imwrite(str(folder / f"{number}.png"), street.render(pose, OVERCAST))
        rows.append((f"{number}.png", building.id, pose))
    return write_manifest(folder / "queries.csv", rows, street.camera)


def write_manifest(path, rows, camera):
    """Write rows of (image, landmark, map_from_camera)."""
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy
    with path.open("w", newline="") as file:
        file.write("image,landmark,x,y,z,qx,qy,qz,qw,fx,fy,cx,cy\r\n")
        csv.writer(file).writerows(
            [image, landmark, *pose.translation.tolist(), *pose.quaternion.tolist(), *intrinsics]
            for image, landmark, pose in rows
        )
    return path
