from dataclasses import replace

import numpy as np
import pytest

from benchmarks.datasets import pose_photos
from benchmarks.drive_pose import drive_photos, with_lens
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Source
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.mapping.editing import add_views, build_database

OPTICAL_FROM_BODY = Transform.from_pose((0, 0, 0), (0.5, -0.5, 0.5, 0.5))


@pytest.fixture(scope="module")
def bakery(street):
    return list(street.references().photos)[:3]


def unposed(tmp_path, photos):
    summary = build_database(Source(photos), tmp_path / "a.db", "mean-color")
    is_posed = Database(tmp_path / "a.db").positions.is_posed
    assert summary.posed_views == is_posed.sum()
    return np.flatnonzero(~is_posed).tolist()


def changed(photos, change):
    return [replace(photo, map_from_camera=change(photo.map_from_camera)) for photo in photos]


def shifted(photo, *xyz):
    return changed([photo], lambda pose: pose @ Transform(np.eye(3), np.array(xyz, float)))[0]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            lambda pose: Transform.from_pose(pose.translation, np.roll(pose.quaternion, 1)),
            "w first",
        ),
        (lambda pose: pose @ OPTICAL_FROM_BODY, "if the axes are a body's"),
        (Transform.inverse, "if the poses are the map's in the camera"),
    ],
)
def test_poses_of_another_convention_are_refused_with_its_name(tmp_path, bakery, change, named):
    with pytest.raises(InputError, match=named):
        unposed(tmp_path, changed(bakery, change))
    assert not list(tmp_path.glob("*.db"))


def test_poses_that_fit_in_no_convention_are_refused(tmp_path, street):
    rng, photos = np.random.default_rng(0), list(street.references().photos)[:6]
    with pytest.raises(InputError, match=r"fit 0 of \d pairs of photographs that overlap\. Give"):
        unposed(tmp_path, changed(photos, lambda pose: pose.moved(rng.normal(0, 0.5, 6))))


def test_rough_poses_and_views_that_do_not_overlap_pass(tmp_path, street):
    rng, deviations = np.random.default_rng(0), np.repeat([0.05, np.radians(0.4)], 3)
    photos = list(street.references().photos)
    rough = changed(photos[:3] + photos[4::3], lambda pose: pose.moved(rng.normal(0, deviations)))
    assert unposed(tmp_path, rough) == []


def test_an_added_view_that_is_off_is_named_and_loses_its_pose(tmp_path, bakery, caplog):
    assert unposed(tmp_path, bakery[:2]) == []
    summary = add_views(tmp_path / "a.db", Source([shifted(bakery[2], 0, 2, 0)]))
    assert (summary.views, summary.posed_views) == (3, 2)
    assert f"{bakery[2].name} show that it was taken 2.0 m" in caplog.text


def test_a_row_that_is_off_along_a_real_road_loses_its_pose(tmp_path, shared_data):
    photos = drive_photos("first")[24:42:2]
    photos[4] = shifted(photos[4], 0, 0, 2)
    assert unposed(tmp_path, photos) == [4]
    rows = list(Database(tmp_path / "a.db").derived("points"))
    assert not rows.pop(4)
    assert all(4 not in row["partners"] for row in rows)


def test_a_map_with_the_wrong_focal_length_is_told_the_right_one(tmp_path, shared_data):
    photos = with_lens(pose_photos("references")[:4], 1.1, 1.1)
    with pytest.raises(InputError, match=r"focal length 0\.91 times"):
        unposed(tmp_path, photos)
