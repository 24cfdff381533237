import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from photo_support import picture, save

from buildrec_ros.database import codec
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, Source
from buildrec_ros.errors import DatabaseError, ImageError, InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping import points, writer
from buildrec_ros.mapping.editing import (
    add_views,
    build_database,
    remove_landmarks,
)
from buildrec_ros.mapping.releases import up_to_date, upgrade_database
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.sources.photos import open_photo, read_photo

POSE = Transform(np.eye(3), np.zeros(3))


def photos(landmarks, pose=None):
    return [
        Photo(f"{name}.png", partial(picture, ord(name)), name, None, pose) for name in landmarks
    ]


def build(path, source):
    build_database(source, path, "mean-color")
    return path


def ids(path):
    return "".join(landmark.id for landmark in Database(path).landmarks)


@pytest.fixture
def path(tmp_path):
    return build(tmp_path / "a.db", Source(photos("ab", POSE), 2, {"a": Landmark("a", "Hall")}))


def test_adding_gives_the_file_that_building_at_once_gives(tmp_path):
    stepwise = build(tmp_path / "one.db", Source(photos("ab")))
    assert add_views(stepwise, Source(photos("bc"))).added == 1
    assert stepwise.read_bytes() == build(tmp_path / "all.db", Source(photos("abc"))).read_bytes()


def test_removing_gives_the_file_that_building_the_rest_gives(tmp_path):
    reduced = build(tmp_path / "all.db", Source(photos("abc")))
    remove_landmarks(reduced, ["b"])
    assert reduced.read_bytes() == build(tmp_path / "rest.db", Source(photos("ac"))).read_bytes()


def test_adding_a_location_keeps_the_name(path):
    add_views(path, Source(photos("a"), 1, {"a": Landmark("a", location=(1, 2, 3))}))
    assert Database(path).landmarks[0] == Landmark("a", "Hall", (1, 2, 3))


@pytest.mark.parametrize(("names", "message"), [("ax", "no landmark 'x'"), ("ab", "would leave")])
def test_a_removal_that_cannot_be_done_whole_changes_nothing(path, names, message):
    with pytest.raises(InputError, match=message):
        remove_landmarks(path, list(names))
    assert ids(path) == "ab"


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (MapFrame("odom"), "in frame 'odom'"),
        (MapFrame(metric=False), "without a scale"),
        (MapFrame(repeatable=False), "starts anew"),
        (MapFrame(origin=(1, 2, 3)), "their origin"),
    ],
)
def test_poses_of_another_frame_are_never_mixed_in(path, frame, message):
    with pytest.raises(InputError, match=message):
        add_views(path, Source(photos("c", POSE), map_frame=frame))
    assert add_views(path, Source(photos("c"), map_frame=frame)).map_frame == MapFrame()


def test_the_worse_alignment_is_the_databases(path):
    add_views(path, Source(photos("c", POSE), map_frame=MapFrame(alignment_error_m=2)))
    assert Database(path).map_frame.alignment_error_m == 2


def test_an_unreadable_photograph_is_named_and_skipped(path):
    def fail():
        raise ImageError("it is torn")

    torn = [replace(photos("x")[0], load=fail)]
    with pytest.raises(InputError, match="none of the 1 photographs"):
        build(path, Source(torn))
    assert add_views(path, Source(torn + photos("c"))).skipped == ("x.png: it is torn",)
    assert ids(path) == "abc"


def test_a_file_that_is_no_database_is_never_overwritten(tmp_path):
    (tmp_path / "list.csv").write_text("image")
    with pytest.raises(DatabaseError, match="exists and is not a database"):
        build(tmp_path / "list.csv", Source(photos("a")))
    assert (tmp_path / "list.csv").read_text() == "image"


def test_damage_is_not_copied_under_a_fresh_checksum(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"JFIF") + 400] ^= 1
    path.write_bytes(data)
    with pytest.raises(DatabaseError, match="image of view 0 fails its checksum"):
        add_views(path, Source(photos("c")))


def test_too_many_views_are_refused_before_any_is_read(path, monkeypatch):
    unread = (pytest.fail("a photograph was asked for") for _ in "a")
    with pytest.raises(InputError, match="limit of 250,000 views"):
        build(path, Source(unread, writer.MAX_VIEWS + 1))
    with pytest.raises(InputError, match="limit of 250,000 views"):
        add_views(path, Source(unread, writer.MAX_VIEWS - 1))
    monkeypatch.setattr(writer, "MAX_VIEWS", 2)
    with pytest.raises(InputError, match="at most 2 views"):
        add_views(path, Source(photos("c")))


def test_another_releases_file_is_derived_again_and_changed_only_by_upgrade(path, monkeypatch):
    before = path.read_bytes()
    assert not upgrade_database(path)
    monkeypatch.setattr(writer, "MAPPING_VERSION", 99)
    assert up_to_date(Database(path)).derived_versions["points"] == 99
    assert path.read_bytes() == before
    images = list(Database(path).images)
    assert upgrade_database(path)
    upgraded = Database(path)
    assert upgraded.derived_versions["points"] == 99
    assert upgraded.landmarks[0].name == "Hall"
    assert np.array_equal(list(upgraded.images), images)


def test_an_outdated_database_is_derived_once_until_it_changes(path, monkeypatch, caplog):
    other = build(path.with_name("other.db"), Source(photos("xyz")))
    monkeypatch.setattr(writer, "MAPPING_VERSION", 99)
    for _ in range(3):
        assert len(up_to_date(Database(path)).views) == 2
    assert caplog.text.count("derived again") == 1
    shutil.copy(other, path)
    assert len(up_to_date(Database(path)).views) == 3


def test_an_outdated_database_opens_where_the_cache_cannot_be_written(path, monkeypatch):
    monkeypatch.setattr(writer, "MAPPING_VERSION", 99)
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    assert writer.is_current(up_to_date(Database(path)))


@pytest.mark.parametrize(("orientation", "is_kept"), [(1, True), (3, False)])
def test_a_jpeg_keeps_its_own_bytes_without_exif_if_they_show_its_pixels(
    tmp_path, orientation, is_kept
):
    file = save(tmp_path / "a.jpg", picture(size=(320, 240)), orientation)
    database = Database(build(tmp_path / "a.db", Source([open_photo(file, landmark="a")])))
    stored = database.container.column("image", bytes)[0]
    assert (stored[-2000:] == file.read_bytes()[-2000:], b"Exif" in stored) == (is_kept, False)
    assert np.abs(database.images[0].astype(int) - read_photo(file)).mean() < 3


def test_a_photograph_that_was_encoded_otherwise_is_not_added_again(path, monkeypatch):
    monkeypatch.setattr(codec, "JPEG_QUALITY", 70)
    assert add_views(path, Source(photos("ab", POSE))).added == 0


def test_a_current_database_is_opened_without_decoding_an_image(street_database, monkeypatch):
    monkeypatch.setattr(codec, "decode_image", lambda _: pytest.fail("an image was decoded"))
    assert Recognizer(street_database).database.path == street_database


def test_ids_that_differ_only_in_spelling_are_pointed_out(path, caplog):
    add_views(path, Source(photos("A")))
    assert "'a' and 'A' are two landmarks" in caplog.text


def test_a_change_keeps_the_points_of_views_that_it_does_not_touch(
    street_database, tmp_path, monkeypatch
):
    path, old = shutil.copy(street_database, tmp_path), Database(street_database)
    measured, measure = [], points.DepthMap
    monkeypatch.setattr(points, "DepthMap", lambda sight: measured.append(sight) or measure(sight))
    remove_landmarks(path, ["bakery"])
    before, after = old.derived("points")[14], Database(path).derived("points")[11]
    assert np.array_equal(after.pop("partners"), before.pop("partners") - 3)
    np.testing.assert_equal(after, before)
    assert len(measured) <= 3


def test_views_that_got_no_points_are_tried_again_only_with_a_new_neighbour(tmp_path, monkeypatch):
    def posed(name, x):
        photo = photos(name, Transform(np.eye(3), np.array([x, 0.0, 0.0])))[0]
        return replace(photo, camera=Camera(96, 64, 80, 80, 47.5, 31.5))

    path = build(tmp_path / "a.db", Source([posed("a", 0), posed("b", 1)]))
    assert list(Database(path).derived("points")) == [{}, {}]
    measured, measure = [], points.DepthMap
    monkeypatch.setattr(points, "DepthMap", lambda sight: measured.append(sight) or measure(sight))
    add_views(path, Source(photos("c")))
    remove_landmarks(path, ["c"])
    assert not measured
    add_views(path, Source([posed("d", -1)]))
    assert len(measured) >= 2
