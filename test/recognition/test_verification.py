import cv2
import numpy as np
import pytest

from buildrec_ros.features.local import LocalFeatures
from buildrec_ros.features.vectors import unit
from buildrec_ros.recognition.matching import QUICK, GroupedView, match
from buildrec_ros.recognition.verification import consistent_matches, find_plane


def features(xy, descriptors, lasting=1.0):
    levels, blank = np.zeros(len(xy), np.int8), np.zeros((96, 128), np.uint8)
    return LocalFeatures(
        (512, 384),
        0.0,
        np.float32(xy),
        levels,
        descriptors,
        blank,
        np.full(len(xy), lasting, np.float32),
        (512, 384),
    )


def group_of(frame, view):
    return consistent_matches(frame, view, match(frame, GroupedView.of(view), QUICK))


def plane_of(frame, view):
    return find_plane(frame, view, match(frame, GroupedView.of(view), QUICK), group_of(frame, view))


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
    plane = plane_of(frame, view)
    assert np.sum(plane.in_frame < 20) >= 18
    assert np.sum(plane.in_frame >= 20) <= 2


@pytest.mark.parametrize("seed", range(10))
def test_wrong_matches_alone_give_next_to_no_plane(seed):
    frame, view = scene(seed, right=0)
    plane = plane_of(frame, view)
    assert plane is None or len(plane.in_frame) <= 5


def test_a_mirror_image_is_no_match():
    frame, _ = scene(0, right=0)
    view = features((512, 0) + frame.xy * (-1, 1), frame.descriptors)
    plane = plane_of(frame, view)
    assert plane is None or len(plane.in_frame) < 12  # of 120: those along the mirror's axis


@pytest.mark.parametrize("seed", range(5))
def test_both_sides_of_a_street_agree_though_no_plane_holds_them(seed):
    frame, strangers = scene(seed, right=0)
    from_centre = frame.xy - (256, 192)
    zoom = 1 + 0.25 * np.abs(from_centre[:, :1]) / 256  # the walls are nearer towards the edges
    ahead = features((256, 192) + zoom * from_centre, frame.descriptors)
    assert len(group_of(frame, ahead).members) > 100
    assert group_of(frame, ahead).consistency > group_of(frame, strangers).consistency + 2


def test_matches_on_what_does_not_last_are_no_evidence():
    frame, view = scene(0, right=120)
    traffic = features(view.xy, view.descriptors, lasting=0.001)
    assert group_of(frame, traffic).consistency < group_of(*scene(0, right=0)).consistency
