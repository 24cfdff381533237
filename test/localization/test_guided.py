from dataclasses import replace

import numpy as np
import pytest

from benchmarks.datasets import database_of, pose_photos
from benchmarks.drive_pose import drive_photos, is_wrong, locate, prior_near, with_lens
from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Photo
from buildrec_ros.geometry import calibrated_image
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.pose import PoseEstimator
from buildrec_ros.simulation import DUSK

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def poses(street_database):
    return PoseEstimator(Database(street_database))


@pytest.fixture(scope="module")
def shot(street):
    truth = street.view_of(street.known[0], 13, 5)
    return Photo("", street.render(truth, DUSK).view, "", street.camera, truth)


@pytest.fixture(scope="module")
def drive(shared_data):
    photos = drive_photos("first")
    return PoseEstimator(database_of(photos[130:160:2], "mean-color")), photos


def near(pose, metres=0.04, degrees=0.5, seed=0):
    return prior_near(pose, metres, degrees, np.random.default_rng(seed))


def error_m(location, photo):
    assert location.pose, location.reason
    return location.pose.map_from_camera.distance_to(photo.map_from_camera)[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_good_prior_gives_the_pose_with_no_feature_detected(poses, shot, monkeypatch, seed):
    monkeypatch.delattr(calibrated_image, "frame_features")
    monkeypatch.delattr(calibrated_image, "dense_features")
    assert error_m(locate(poses, shot, near(shot.map_from_camera, 0.1, 1, seed)), shot) < 0.03


@pytest.mark.parametrize("errors", [(0.3, 2), (1.5, 3), (0.5, 15)])
def test_a_wide_prior_gives_the_pose_too(poses, shot, errors):
    assert error_m(locate(poses, shot, near(shot.map_from_camera, *errors)), shot) < 0.03


def test_only_a_frame_that_should_show_the_map_contradicts_its_prior(poses, shot, street):
    truth, noise = (
        shot.map_from_camera,
        np.random.default_rng(0).integers(5, 12, (480, 640), np.uint8),
    )
    elsewhere = replace(shot, load=street.render(street.view_of(street.unknown[-1])).view)
    cases = [
        (elsewhere, truth, True, "the map's points"),
        (replace(shot, load=noise.view), truth, False, "no detail"),
        (elsewhere, truth.moved(np.array([0, 0, 0, 0, 0, 3])), False, "nothing mapped"),
        (elsewhere, truth.moved(np.array([500, 0, 0, 0, 0, 0])), False, "nothing mapped"),
    ]
    for photo, prior, contradicts, reason in cases:
        location = locate(poses, photo, near(prior))
        assert (location.pose, location.contradicts_prior) == (None, contradicts)
        assert reason in location.reason


def test_a_real_drive_is_followed_to_centimetres_within_the_covariance(drive):
    poses, photos = drive
    errors = []
    for seed, photo in enumerate(photos[131:159:2]):
        location = locate(poses, photo, near(photo.map_from_camera, seed=seed))
        errors.append(error_m(location, photo))
        shift = location.pose.map_from_camera.difference_to(photo.map_from_camera)[:3]
        assert shift @ np.linalg.solve(location.pose.covariance[:3, :3], shift) < 7.815
    assert np.median(errors) < 0.03


def test_a_prior_elsewhere_on_the_road_is_never_confirmed(drive):
    poses, photos = drive
    for row in (20, 70, 130, 135, 155, 175, 250, 330):
        pose = locate(poses, photos[row], near(photos[145].map_from_camera)).pose
        assert not (pose and is_wrong(pose, photos[row].map_from_camera))


def test_past_the_end_of_the_map_nothing_is_wrong_or_contradicted(drive):
    poses, photos = drive
    for photo in photos[161:200:5]:
        location = locate(poses, photo, near(photo.map_from_camera))
        assert not location.contradicts_prior
        assert not (location.pose and is_wrong(location.pose, photo.map_from_camera))


@pytest.mark.parametrize(
    "lens",
    [(0.8, 0.8), (0.95, 0.95), (1.05, 1.05), (1.1, 1.1), (1.2, 1.2), (1.1, 1), (1, 1, -0.15)],
)
def test_a_wrong_lens_gives_no_pose_and_is_told_the_right_one(drive, lens):
    poses, photos = drive
    for photo in with_lens(photos[137:159:12], *lens):
        asked = locate(poses, photo).reason.partition("focal length of ")[2].split()
        assert [int(asked[0]), int(asked[2])] == pytest.approx([539, 539], abs=6)
        assert locate(poses, photo, near(photo.map_from_camera)).pose is None


@pytest.mark.parametrize(("scale", "is_posed"), [(0.6, False), (1.1, True), (1.5, False)])
def test_the_scene_corrects_a_guessed_focal_length_or_refuses_it(drive, scale, is_posed):
    (photo,) = with_lens([drive[1][141]], scale, scale)
    location = locate(drive[0], replace(photo, camera=replace(photo.camera, focal_error=0.05)))
    assert error_m(location, photo) < 0.1 if is_posed else location.pose is None


def test_a_prior_that_is_a_bay_off_on_a_real_facade_is_never_confirmed(shared_data):
    references, queries = (
        [photo for photo in pose_photos(part) if photo.landmark == "entry"]
        for part in ("references", "queries")
    )
    poses, photo = PoseEstimator(database_of(references, "mean-color")), queries[2]
    truth = photo.map_from_camera
    along = queries[0].map_from_camera.translation - queries[-1].map_from_camera.translation
    for metres in (-12, -8, -5, -4, 4, 5, 8, 11):
        shifted = truth.translation + metres * along / np.linalg.norm(along)
        pose = locate(poses, photo, near(Transform(truth.rotation, shifted))).pose
        assert not (pose and is_wrong(pose, truth))


@pytest.mark.parametrize(("row", "lens"), [(321, (0.8, 0.8)), (369, (1.1, 1))])
def test_a_wrong_lens_is_found_though_the_points_at_one_depth_fit_it(drive, row, lens):
    photos = drive[1]
    poses = PoseEstimator(database_of(photos[row - 7 : row + 8 : 2], "mean-color"))
    (photo,) = with_lens([photos[row]], *lens)
    for prior in (None, near(photo.map_from_camera)):
        assert locate(poses, photo, prior).pose is None
