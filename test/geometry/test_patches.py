import cv2
import numpy as np
import pytest

from buildrec_ros.geometry.correlation import search
from buildrec_ros.geometry.patches import local_warps, pyramid, track


def texture(rng):
    cells = rng.integers(0, 256, (60, 60), np.uint8)
    return cv2.resize(cells, (300, 300), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("seed", range(5))
def test_patches_are_found_to_a_tenth_of_a_pixel_under_warp_and_dimming(seed):
    rng = np.random.default_rng(seed)
    image, warp = texture(rng), np.eye(2) + rng.normal(0, 0.12, (2, 2))
    shift = 150 - warp @ (150, 150)
    target = cv2.warpAffine(image, np.c_[warp, shift], (300, 300), flags=cv2.INTER_CUBIC) // 2 + 40
    xy = rng.uniform(70, 230, (100, 2))
    truth = xy @ warp.T + shift
    guess = truth + rng.normal(0, 1, (100, 2))
    tracks = track(pyramid(image), pyramid(target), xy, guess, local_warps(xy, guess))
    assert len(tracks.index) > 90
    assert np.median(np.linalg.norm(tracks.xy - truth[tracks.index], axis=1)) < 0.1


def test_patches_are_not_found_in_another_texture_a_blank_image_or_outside():
    rng = np.random.default_rng(0)
    source, xy = pyramid(texture(rng)), rng.uniform(20, 280, (100, 2))
    warps = np.tile(np.eye(2), (100, 1, 1))
    assert len(track(source, pyramid(texture(rng)), xy, xy, warps).index) < 10
    assert not len(track(source, pyramid(np.zeros((300, 300), np.uint8)), xy, xy, warps).index)
    assert not len(track(source, source, xy, xy + 400, warps).tried)


@pytest.mark.parametrize("seed", range(3))
def test_correlation_finds_patches_twenty_pixels_from_their_guess(seed):
    rng = np.random.default_rng(seed)
    image, xy = texture(rng), rng.uniform(70, 230, (50, 2))
    guess, warps = xy + rng.uniform(-20, 20, (50, 2)), np.tile(np.eye(2), (50, 1, 1))
    found, contrast = search(pyramid(image), pyramid(image // 2 + 9), xy, guess, warps, 4, 8)
    assert np.mean(np.linalg.norm(found - xy, axis=1) < 1) > 0.9
    assert contrast.min() > 10
    found, contrast = search(pyramid(image), pyramid(0 * image + 9), xy, guess, warps, 4, 8)
    assert np.isnan(found).all() and not contrast.any()
