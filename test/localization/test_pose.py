import copy
from dataclasses import replace

import cv2
import numpy as np
import pytest

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame, Photo, Source
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.patch_fit import PatchFit
from buildrec_ros.localization.pose import PoseEstimator
from buildrec_ros.localization.query import Query
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.simulation import DUSK, looking_at
from buildrec_ros.simulation.raster import Face, Raster

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BAKERY, LIBRARY, HOTEL = 1, 4, 10  # their middle views; the last two are twins


@pytest.fixture(scope="module")
def database(street_database):
    return Database(street_database)


@pytest.fixture(scope="module")
def truth(street):
    return street.view_of(street.known[0], 12, 12)


@pytest.fixture(scope="module")
def image(street, truth):
    return street.render(truth, DUSK)


def locate(database, image, camera, *views):
    return PoseEstimator(database).locate(Query(image, camera), views or [BAKERY])


def built(tmp_path, photos):
    build_database(Source(photos), tmp_path / "test.db")
    return Database(tmp_path / "test.db")


def in_frame(database, map_frame):
    changed = copy.copy(database)
    changed.map_frame = map_frame
    return changed


def bakery_photos(street):
    return list(street.references().photos)[:3]


def error_m(location, truth):
    assert location.pose, location.reason
    return location.pose.map_from_camera.distance_to(truth)[0]


def check_relative(location, map_from_view, truth):
    expected, found = map_from_view.inverse() @ truth, location.relative_pose
    assert expected.distance_to(Transform.from_pose((0, 0, 0), found.orientation))[1] < 0.3
    assert found.direction @ expected.translation > 0.999 * np.linalg.norm(expected.translation)


def test_a_posed_database_gives_a_metric_and_a_relative_pose(database, street, image, truth):
    location = locate(database, image, street.camera)
    assert error_m(location, truth) < 0.02
    assert location.reason == ""
    assert np.linalg.eigvalsh(location.pose.covariance).min() > 0
    check_relative(location, database.views[BAKERY].map_from_camera, truth)
    again = locate(database, image, street.camera)
    assert np.array_equal(again.pose.covariance, location.pose.covariance)


def test_the_covariance_grows_with_range(database, street):
    images = (street.render(street.view_of(street.known[0], m, 8)) for m in (5, 20, 50))
    near, middle, far = (locate(database, each, street.camera).pose.covariance for each in images)
    assert near[0, 0] < middle[0, 0] < far[0, 0] / 10


def test_a_frame_from_a_views_own_place_has_no_direction(database, street):
    turned = database.views[BAKERY].map_from_camera.moved(np.array([0, 0, 0, 0, 0, 0.1]))
    location = locate(database, street.render(turned), street.camera)
    assert error_m(location, turned) < 0.01
    assert not location.relative_pose.direction.any()


@pytest.mark.parametrize(
    "lens",
    [
        {"distortion": (-0.25, 0.08, 0.001, -0.001, 0)},
        {"model": "rational_polynomial", "distortion": (0.3, 0, 0, 0, 0, 0.6, 0.05, 0)},
        {"model": "equidistant", "distortion": (0.02, -0.01, 0, 0)},
        {"rectification": tuple(Transform.from_rotation_vector((0.02, 0.05, 0)).rotation.ravel())},
        {"width": 1600, "height": 1200, "fx": 1400, "fy": 1400, "cx": 780, "cy": 610},
    ],
    ids=lambda lens: lens.get("model", next(iter(lens))),
)
def test_every_lens_model_gives_the_same_pose(database, street, truth, lens):
    camera, wide = replace(street.camera, **lens), Camera(1000, 800, 560, 560, 499.5, 399.5)
    pixels = np.mgrid[: camera.height : 8, : camera.width : 8][::-1].reshape(2, -1).T + 3.5
    lookup = wide.project(camera.rays(pixels)).reshape(camera.height // 8, -1, 2)
    lookup = cv2.resize(lookup.astype(np.float32), camera.size)
    image = cv2.remap(street.render(truth, camera=wide), lookup, None, cv2.INTER_CUBIC)
    location = locate(database, image, camera)
    assert error_m(location, truth) < 0.02
    assert location.pose.map_from_camera.distance_to(truth)[1] < 0.1


def test_binning_and_a_region_of_interest_give_the_same_pose(database, street, image, truth):
    binned = cv2.resize(image[40:440, 200:], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    camera = Camera(220, 200, 260, 260, (street.camera.cx - 200) / 2, (street.camera.cy - 40) / 2)
    assert error_m(locate(database, binned, camera), truth) < 0.05


def test_the_second_lens_of_a_stereo_pair_gives_the_pairs_pose(database, street, image, truth):
    location = locate(database, image, replace(street.camera, lens_offset=(0.3, 0, 0)))
    assert error_m(location, truth @ Transform(np.eye(3), np.array([-0.3, 0, 0]))) < 0.02


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"width": 1280, "height": 960}, "is for 1280x960 pixels, but the frame has 640x480"),
        ({"fx": 560, "fy": 560}, "asks for a focal length of 520 x 520 px, not 560 x 560"),
    ],
)
def test_a_calibration_that_does_not_fit_is_named(database, street, image, changes, reason):
    location = locate(database, image, replace(street.camera, **changes))
    assert location.pose is None
    assert reason in location.reason


def test_a_guessed_focal_length_widens_the_covariance(database, street, image):
    covariance = locate(database, image, replace(street.camera, focal_error=0.03)).pose.covariance
    assert 0.2 < np.trace(covariance[:3, :3]) ** 0.5 < 0.6


def test_the_maps_alignment_error_is_part_of_the_covariance(database, street, image):
    rough = in_frame(database, MapFrame(alignment_error_m=3, alignment_error_rad=0.1))
    deviations = np.sqrt(np.diag(locate(rough, image, street.camera).pose.covariance))
    assert deviations == pytest.approx([3, 3, 3, 0.1, 0.1, 0.1], rel=0.02)


def test_a_rougher_pose_is_given_only_in_a_map_that_is_as_rough(
    database, street, image, monkeypatch
):
    monkeypatch.setattr(PatchFit, "error", 0.8)
    assert "uncertain by 0.8 m" in locate(database, image, street.camera).reason
    assert locate(in_frame(database, MapFrame(alignment_error_m=2)), image, street.camera).pose


def test_a_map_without_scale_gives_only_a_relative_pose(database, street, image, truth):
    location = locate(in_frame(database, MapFrame(metric=False)), image, street.camera)
    assert (location.pose, location.reason) == (None, "the database's map has no scale")
    check_relative(location, database.views[BAKERY].map_from_camera, truth)


@pytest.mark.parametrize(("posed", "reason"), [(False, "no poses"), (True, "no 3D points")])
def test_one_view_gives_only_a_relative_pose(tmp_path, street, image, truth, posed, reason):
    photo = bakery_photos(street)[1]
    database = built(tmp_path, [photo if posed else replace(photo, map_from_camera=None)])
    location = locate(database, image, street.camera, 0)
    assert location.pose is None
    assert reason in location.reason
    check_relative(location, photo.map_from_camera, truth)


def test_views_without_calibration_store_nothing_and_give_no_pose(tmp_path, street, image):
    database = built(tmp_path, [replace(p, camera=None) for p in bakery_photos(street)])
    assert not any(database.derived("points"))
    location = locate(database, image, street.camera)
    assert (location.pose, location.relative_pose) == (None, None)
    assert "no calibrated views" in location.reason


def test_landmarks_of_one_view_each_are_mapped_with_their_neighbours(
    tmp_path, street, image, truth
):
    database = built(tmp_path, [replace(p, landmark=p.name) for p in bakery_photos(street)])
    assert error_m(locate(database, image, street.camera), truth) < 0.02


def test_a_map_from_rough_poses_gives_a_rough_pose_and_says_so(tmp_path, street, image, truth):
    rng, deviations = np.random.default_rng(0), np.repeat([0.03, 0.007], 3)
    photos = [
        replace(photo, map_from_camera=photo.map_from_camera.moved(rng.normal(0, deviations)))
        for photo in bakery_photos(street)
    ]
    location = locate(built(tmp_path, photos), image, street.camera)
    assert error_m(location, truth) < min(0.3, 3 * location.pose.covariance[0, 0] ** 0.5)


def test_a_blank_frame_or_another_building_gives_a_reason(database, street, image):
    for other in (0 * image, street.render(street.view_of(street.unknown[-1]))):
        location = locate(database, other, street.camera)
        assert (location.pose, location.relative_pose) == (None, None)
        assert "no relative pose either" in location.reason


def test_two_buildings_in_view_agree_on_the_pose(database, street):
    between = (street.known[0].centre + street.known[1].centre) / 2
    truth = looking_at((between[0], -18, 1.6), between)
    location = locate(database, street.render(truth), street.camera, BAKERY, LIBRARY)
    assert error_m(location, truth) < 0.05


def test_twins_seen_above_their_shops_give_no_pose(database, street):
    image = street.render(street.view_of(street.twins[0], 11, 5))
    image[300:] = 128
    location = locate(database, image, street.camera, LIBRARY, HOTEL)
    assert (location.pose, location.reason) == (None, "library and hotel do not agree on a pose")


def test_a_wall_of_identical_bays_gives_no_pose_until_its_door_is_in_view(tmp_path, street):
    rng = np.random.default_rng(0)
    bay, door = (
        cv2.resize(rng.integers(0, 256, (40, 10, 3), np.uint8), (120, 480)) for _ in range(2)
    )
    paint = np.hstack([door, door[::-1], *[bay] * 16])
    wall = Face(np.array([0, 0, 10.0]), np.array([45.0, 0, 0]), np.array([0, 0, -10.0]), paint)

    def photo(x):
        pose = looking_at((x, -10, 4), (x + 1, 0, 5))
        raster = Raster(street.camera, pose, np.zeros((480, 640, 3), np.uint8))
        raster.draw(wall)
        pixels = cv2.add(raster.pixels, rng.integers(0, 8, (480, 640, 3), np.uint8))
        return Photo(str(x), lambda: pixels, "wall", street.camera, pose)

    database = built(tmp_path, [photo(x) for x in (2, 4, 6)])
    at_the_door = photo(5.2)
    location = locate(database, at_the_door.load(), street.camera)
    assert error_m(location, at_the_door.map_from_camera) < 0.02
    for x in (14.1, 20, 31.3):
        assert locate(database, photo(x).load(), street.camera, 2).pose is None


def test_every_landmark_gives_a_pose_though_its_neighbours_views_stand_close(database, street):
    for number, building in enumerate(street.known):
        truth = street.view_of(building, 13, -20)
        assert (
            error_m(locate(database, street.render(truth), street.camera, 3 * number), truth) < 0.03
        )


def test_views_close_together_keep_few_features_and_views_far_apart_many(
    tmp_path, database, street
):
    poses = [street.view_of(street.known[0], 14, bearing) for bearing in (0, 1, 2)]
    photos = [
        Photo(str(i), street.render(p).view, "a", street.camera, p) for i, p in enumerate(poses)
    ]
    assert len(built(tmp_path, photos).derived("points")[1]["xy"]) < 400
    assert all(len(row["xy"]) > 1000 for row in database.derived("points"))


@pytest.mark.parametrize(("away_m", "is_posed"), [(5, True), (40, False)])
def test_a_stretchs_other_views_pose_a_frame_only_near_its_best_view(
    street, tmp_path, image, truth, away_m, is_posed
):
    earth = MapFrame(origin=(51.5, 0.0, 0.0))
    posed = [replace(p, landmark="stretch_001") for p in list(street.references().photos)[:3]]
    geotag = replace(earth.geotag_of(np.add(truth.translation, (away_m, 0, 0))), error_m=5.0)
    unposed = Photo("unposed", image.copy, "stretch_001", geotag=geotag)
    build_database(Source([*posed, unposed], map_frame=earth), tmp_path / "test.db")
    found = locate(Database(tmp_path / "test.db"), image, posed[0].camera, 3)
    assert (found.pose is not None) == is_posed != ("that matches best" in found.reason)
