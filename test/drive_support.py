"""A short stretch of the real drive: its even frames are mapped, and its odd ones are driven."""

from itertools import islice

import pytest

from buildrec_ros.database.facts import Source
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.references import open_references

CAR_FROM_CAMERA = Transform.from_pose((0, 0, 1.65), (-0.5, 0.5, -0.5, 0.5))


def base_of(photo):
    return photo.map_from_camera @ CAR_FROM_CAMERA.inverse()


@pytest.fixture(scope="session")
def stretch(shared_data):
    return list(islice(open_references(shared_data / "drive" / "first.csv").photos, 44))


@pytest.fixture(scope="session")
def stretch_database(stretch, tmp_path_factory):
    path = tmp_path_factory.mktemp("stretch") / "stretch.db"
    build_database(Source(stretch[::2]), path)
    return path


@pytest.fixture(scope="session")
def driven(stretch):
    """Photographs 1.8 m apart."""
    return stretch[1::2]
