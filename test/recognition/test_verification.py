import cv2
import numpy as np
import pytest

from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.features.vectors import unit
from buildrec_ros.recognition.matching import QUICK, GroupedView, match
from buildrec_ros.recognition.verification import find_plane


def features(xy, descriptors):
    levels, blank = np.zeros(len(xy), np.int8), np.zeros((96, 128), np.uint8)
    return LocalFeatures((512, 384), 0.0, np.float32(xy), levels, descriptors, blank)


def scene(seed, right):
    """120 features whose descriptors all match, of which only `right` lie where they should."""
    random = np.random.default_rng(seed)
    homography = np.eye(3) + random.normal(size=(3, 3)) * [[0.05, 0.05, 20]]
    homography[2] = [*random.normal(0, 1e-4, 2), 1]
    xy, elsewhere = random.uniform(0, (512, 384), (2, 120, 2))
    moved = cv2.perspectiveTransform(xy[None], homography)[0] + random.normal(0, 0.5, xy.shape)
    descriptors = unit(random.normal(size=(120, 64)).astype(np.float32))
    target = np.vstack([moved[:right], elsewhere[right:]])
    return features(xy, descriptors), features(target, descriptors)


@pytest.mark.parametrize("seed", range(10))
def test_a_plane_is_found_among_five_times_as_many_wrong_matches(seed):
    frame, view = scene(seed, right=20)
    plane = find_plane(frame, view, match(frame, GroupedView.of(view), QUICK))
    assert np.sum(plane.in_frame < 20) >= 18
    assert np.sum(plane.in_frame >= 20) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_wrong_matches_alone_give_next_to_no_plane(seed):
    frame, view = scene(seed, right=0)
    plane = find_plane(frame, view, match(frame, GroupedView.of(view), QUICK))
    assert plane is None or plane.places <= 5


def test_a_mirror_image_is_no_match():
    frame, _ = scene(0, right=0)
    view = features((512, 0) + frame.xy * (-1, 1), frame.descriptors)
    plane = find_plane(frame, view, match(frame, GroupedView.of(view), QUICK))
    assert plane is None or plane.places < 12  # of 120: those along the mirror's axis
