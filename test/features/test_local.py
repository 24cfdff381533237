import cv2
import numpy as np
import pytest

from buildrec_ros.features.keypoints import find_blobs, pyramid
from buildrec_ros.features.local import LocalFeatures, frame_features, view_features


@pytest.fixture(scope="module")
def facade(street):
    return street.render(street.view_of(street.known[0], 14, 0))


def rolled(image, degrees):
    turn = cv2.getRotationMatrix2D((320, 240), -degrees, 1)
    return cv2.warpAffine(image, turn, (640, 480), borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("seed", range(5))
def test_a_blob_is_found_between_pixels(seed):
    centre = np.random.default_rng(seed).uniform(40, 90, 2)
    y, x = np.mgrid[:128, :160]
    spot = 200 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / 8)
    shares, _, _ = find_blobs(pyramid(spot.astype(np.uint8)), 1)
    assert shares[0] * (160, 128) - 0.5 == pytest.approx(centre, abs=0.25)


@pytest.mark.parametrize("degrees", [-30, -20, 0, 20, 30])
def test_the_roll_of_the_camera_is_found(facade, degrees):
    assert np.degrees(frame_features(rolled(facade, degrees)).roll) == pytest.approx(degrees, abs=4)


def test_a_grey_copy_has_the_same_points(facade):
    colour, grey = frame_features(facade), frame_features(cv2.cvtColor(facade, cv2.COLOR_BGR2GRAY))
    distances = np.abs(colour.upright_xy[:, None] - grey.upright_xy).min(1)
    assert np.mean(distances < 0.5) > 0.9


def test_stored_features_come_back(facade):
    features = view_features(facade)
    stored = LocalFeatures.from_arrays(features.to_arrays())
    assert stored.size == features.size
    assert stored.xy == pytest.approx(features.xy, abs=0.25)
    assert (stored.descriptors * features.descriptors).sum(1).mean() > 0.99
    assert np.abs(stored.thumbnail - features.thumbnail.astype(int)).mean() < 8


@pytest.mark.parametrize("describe", [frame_features, view_features])
@pytest.mark.parametrize("shape", [(16, 16), (16, 5000), (5000, 16, 3), (480, 640, 3)])
def test_a_blank_image_of_any_shape_has_no_points(describe, shape):
    assert describe(np.full(shape, 90, np.uint8)).descriptors.shape == (0, 64)
