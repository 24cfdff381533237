import cv2
import numpy as np
import pytest

from buildrec_ros.simulation import Light
from buildrec_ros.tracking.freeze import FreezeDetector


@pytest.fixture(scope="module")
def scene(street):
    return street.render(street.view_of(street.known[0]), Light(noise=0))


def repeats(images):
    return list(map(FreezeDetector().repeats, images))


def test_a_ring_of_stale_buffers_is_frozen(scene):
    ring = [Light().expose(scene, seed) for seed in range(4)]
    assert repeats(ring * 2) == [False] * 4 + [True] * 4


def test_a_running_clock_on_a_frozen_picture_is_frozen(scene):
    stamped = [
        cv2.putText(
            scene.copy(), f"12:00:{s}", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 2
        )
        for s in (10, 11, 28)
    ]
    assert repeats(stamped) == [False, True, True]


@pytest.mark.parametrize("quality", [30, 90])
def test_a_parked_robots_quiet_compressed_camera_is_live(scene, quality):
    rng, images = np.random.default_rng(0), []
    for _ in range(10):
        noisy = (scene + rng.normal(0, 0.5, scene.shape)).round().clip(0, 255).astype(np.uint8)
        packed = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        images.append(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    assert not any(repeats(images))
