import cv2
import numpy as np
import pytest

from buildrec_ros.features.papers.regions import count_matches, describe_regions, ellipse_frames


def texture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (30, 40), np.uint8)
    return cv2.resize(noise, (448, 336), interpolation=cv2.INTER_CUBIC)


def test_a_frame_has_its_regions_centre_and_spread_and_keeps_the_vertical():
    y, x = np.mgrid[:6, :12].reshape(2, -1)
    square, sheared = ellipse_frames([np.c_[x, y], np.c_[x, y + x]])
    assert square == pytest.approx(np.array([[12 / 12**0.5, 0, 5.5], [0, 6 / 12**0.5, 2.5]]))
    assert sheared[:, :2] == pytest.approx(np.array([[1, 0], [1, 1]]) @ square[:, :2], abs=0.03)


@pytest.mark.parametrize("kind", ["mser", "hessian-affine"])
def test_affine_regions_survive_an_oblique_view_that_blobs_do_not(kind):
    if kind == "hessian-affine":
        pytest.importorskip("pycolmap")
    oblique = cv2.warpAffine(texture(0), np.array([[0.5, 0, 100], [0.25, 1, -50]]), (448, 336))

    def matches(kind, image):
        return count_matches(describe_regions(image, kind), describe_regions(texture(0), kind))

    assert matches(kind, oblique) > 2 * max(matches(kind, texture(1)), matches("sift", oblique))


def test_both_holds_the_two_kinds_and_prints_nothing(capfd):
    pytest.importorskip("pycolmap")
    parts = [
        describe_regions(texture(0), kind)["descriptors"] for kind in ("mser", "hessian-affine")
    ]
    both = describe_regions(texture(0), "both")["descriptors"]
    assert (both == np.vstack(parts)).all()
    assert np.linalg.norm(both, axis=1) == pytest.approx(512, abs=5)
    assert capfd.readouterr().err == ""
