from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from photo_support import picture

from buildrec_ros.database import codec
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo, Source
from buildrec_ros.errors import DatabaseError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import build_database

POSE = Transform(np.eye(3), np.zeros(3))
PHOTOS = [Photo(f"{n}.png", partial(picture, n), f"{n}", None, POSE) for n in range(3)]


@pytest.fixture
def path(tmp_path):
    build_database(Source(PHOTOS[:2]), tmp_path / "a.db", "mean-color")
    return tmp_path / "a.db"


def test_a_larger_source_goes_through_whatever_its_names_and_encoding(path, monkeypatch):
    monkeypatch.setattr(codec, "JPEG_QUALITY", 75)
    renamed = [replace(photo, name="other", landmark="hall") for photo in PHOTOS]
    assert build_database(Source(renamed), path, "histogram").views == 3


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (replace(PHOTOS[1], load=PHOTOS[2].load), "are not in the new one, such as 1.png"),
        (replace(PHOTOS[1], map_from_camera=None), "would lose their position, such as 1.png"),
    ],
)
def test_the_same_names_do_not_make_up_for_a_photograph_or_a_pose(path, second, message):
    before = path.read_bytes()
    with pytest.raises(DatabaseError, match=message):
        build_database(Source([PHOTOS[0], second]), path, "mean-color")
    assert path.read_bytes() == before


def test_a_damaged_database_is_built_again_but_a_newer_one_is_kept(path):
    path.write_bytes(path.read_bytes()[:200])
    build_database(Source(PHOTOS[:1]), path, "mean-color")
    assert len(Database(path).views) == 1
    path.write_bytes(b"BUILDREC\x63" + path.read_bytes()[9:])
    with pytest.raises(DatabaseError, match="format version 99"):
        build_database(Source(PHOTOS), path, "mean-color")
