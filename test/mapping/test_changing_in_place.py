"""Small changes to a database are appended to its file."""

import os
import shutil
from functools import partial

import numpy as np
import pytest
from photo_support import picture

from buildrec_ros import Database, Photo, Recognizer, Source, upgrade_database
from buildrec_ros.database import container
from buildrec_ros.errors import InputError
from buildrec_ros.mapping import editing
from buildrec_ros.mapping.editing import add_views, build_database, remove_landmarks
from buildrec_ros.simulation import distractors


@pytest.fixture(scope="module")
def photos():
    return list(distractors(12).photos)


@pytest.fixture(scope="module")
def original(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("in_place") / "a.db"
    build_database(Source(photos[:8]), path)
    return path


@pytest.fixture
def path(original, tmp_path, monkeypatch):
    monkeypatch.setattr(editing, "MAX_CHANGED_SHARE", 0.5)
    monkeypatch.setattr(editing, "MAX_UNUSED_SHARE", 0.5)
    monkeypatch.setattr(container, "READ_WHOLE_BYTES", 0)
    return tmp_path / os.path.basename(shutil.copy(original, tmp_path))


def named(recognizer, photos):
    landmarks = [recognizer.recognize_photo(photo).landmark for photo in photos]
    return [landmark and landmark.id for landmark in landmarks]


def test_a_change_writes_what_it_changes_and_a_running_recognizer_is_undisturbed(path, photos):
    running, before = Recognizer(path), path.stat()
    add_views(path, Source(photos[8:10], 2))
    remove_landmarks(path, [photos[1].landmark, photos[8].landmark])
    assert add_views(path, Source([photos[9], photos[10]], 2)).added == 1
    after, ids = path.stat(), [photo.landmark for photo in photos]
    assert after.st_ino == before.st_ino and after.st_size < 1.4 * before.st_size
    asked = [photos[i] for i in (1, 7, 8, 9, 10)]
    assert named(running, asked) == [ids[1], ids[7], None, None, None]
    assert named(Recognizer(path), asked) == [None, ids[7], None, ids[9], ids[10]]


def test_upgrade_gives_the_file_that_building_at_once_gives(path, photos, tmp_path):
    add_views(path, Source(photos[8:9], 1))
    remove_landmarks(path, [photos[0].landmark])
    assert upgrade_database(path)
    build_database(Source(photos[1:9]), tmp_path / "whole.db")
    assert path.read_bytes() == (tmp_path / "whole.db").read_bytes()


def test_changes_that_add_up_make_the_file_and_its_index_anew(path, photos):
    add_views(path, Source(photos[8:11], 3))
    remove_landmarks(path, [photos[0].landmark, photos[1].landmark])
    assert (Database(path).container.unused_bytes, Database(path).unindexed_views) == (0, 0)


def test_a_change_that_fails_and_a_second_name_of_the_file_keep_their_bytes(path, photos):
    before = path.read_bytes()
    with pytest.raises(InputError, match="has no landmark"):
        add_views(path, Source([photos[8], Photo("x", partial(picture, 0))], 2))
    assert path.read_bytes() == before
    os.link(path, backup := path.with_name("backup.db"))
    add_views(path, Source(photos[8:9], 1))
    assert backup.read_bytes() == before


def test_points_and_their_partners_are_those_of_a_file_written_anew(
    street, street_database, tmp_path, monkeypatch
):
    rows, photo = [], next(iter(street.references(bearings_deg=(9,)).photos))
    for share in 0.0, 1.0:
        monkeypatch.setattr(editing, "MAX_CHANGED_SHARE", share)
        path = shutil.copy(street_database, tmp_path / f"{share}.db")
        remove_landmarks(path, ["library"])
        monkeypatch.setattr(editing, "MAX_UNUSED_SHARE", share)
        add_views(path, Source([photo], 1))
        assert Database(path).unindexed_views == share
        rows.append(list(Database(path).derived("points")))
    np.testing.assert_equal(*rows)
