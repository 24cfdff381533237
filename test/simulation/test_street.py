import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from buildrec_ros.database.database import Database
from buildrec_ros.simulation import (
    BASE_FROM_CAMERA,
    CAMERA,
    DUSK,
    Light,
    Street,
    demo_database,
    distractors,
    drive,
    looking_at,
)

CLEAN = Light(noise=0)


def project(map_from_camera, points):
    seen = map_from_camera.inverse().apply(points)
    return seen[:, :2] / seen[:, 2:] * CAMERA.fx + [CAMERA.cx, CAMERA.cy]


def test_the_seed_fixes_the_pixels(street):
    pose = street.view_of(street.known[0])
    assert np.array_equal(Street(0).render(pose), Street(0).render(pose))
    assert not np.array_equal(Street(0).render(pose), Street(1).render(pose))
    assert not np.array_equal(street.render(pose, seed=1), street.render(pose, seed=2))


@pytest.mark.parametrize("distance_m", [5, 20, 50])
def test_a_facade_appears_where_the_true_pose_projects_it(street, distance_m):
    face = street.known[2].blocks[1][1][0]
    texture = face.levels[0]
    pose = street.view_of(street.known[2], distance_m, 15)
    rows, columns = texture.shape[:2]
    shares = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    pixels = project(pose, face.corner + shares @ [face.right, face.down])
    warp, _ = cv2.findHomography(shares * [columns, rows] - 0.5, pixels)
    smooth = cv2.GaussianBlur(texture, (0, 0), distance_m / 25)
    expected = cv2.warpPerspective(smooth, warp, (640, 480))
    inside = cv2.erode(np.uint8(expected.any(2)), np.ones((9, 9), np.uint8))
    first, second = (np.float32(image[..., 1]) for image in (expected, street.render(pose, CLEAN)))
    stop = (cv2.TERM_CRITERIA_COUNT, 20, 0)
    left, top, width, height = cv2.boundingRect(inside)
    crop = np.s_[top : top + height, left : left + width]
    score, shift = cv2.findTransformECC(
        first[crop], second[crop], np.eye(2, 3, dtype=np.float32), 0, stop, inside[crop], 3
    )
    assert score > 0.95
    assert np.abs(shift[:, 2]).max() < 0.1


def test_twins_differ_only_on_the_ground_floor(street):
    first, second = (twin.blocks[0][1][0].levels[0] for twin in street.twins)
    assert np.array_equal(first[:-200], second[:-200])
    assert np.mean(first[-200:] != second[-200:]) > 0.4


def test_a_camera_may_stand_anywhere_and_look_any_way(street):
    rng = np.random.default_rng(0)
    for position in rng.uniform([-20, -30, -2], [140, 20, 30], (30, 3)):
        image = street.render(looking_at(position, position + rng.normal(size=3)))
        assert image.shape == (480, 640, 3)


def test_dusk_is_darker_and_redder(street):
    pose = street.view_of(street.known[0])
    noon, dusk = street.render(pose).mean((0, 1)), street.render(pose, DUSK).mean((0, 1))
    assert (dusk < noon).all()
    assert dusk[2] / dusk[0] > 1.2 * noon[2] / noon[0]


def test_a_drive_passes_every_landmark_often_two_at_once_and_then_none(street):
    shots = list(drive(street))
    assert {shot.photo.landmark for shot in shots} == {"", *(b.id for b in street.known)}
    assert sum(len(shot.visible) > 1 for shot in shots) > 20
    assert shots[-1].visible == ()
    for shot in shots:
        mounted = shot.map_from_base @ BASE_FROM_CAMERA
        assert mounted.distance_to(shot.photo.map_from_camera) == pytest.approx((0, 0), abs=1e-6)


def test_distractors_are_made_lazily_and_all_differ():
    photos = iter(distractors(10**9, views=2).photos)
    first = [next(photos) for _ in range(6)]
    assert len({photo.landmark for photo in first}) == 3
    assert len({photo.load().tobytes() for photo in first}) == 6


def test_the_demo_database_is_built_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = demo_database()
    written = path.stat().st_mtime_ns
    assert path.is_relative_to(tmp_path)
    assert len(Database(path).landmarks) == len(Street().known)
    assert demo_database().stat().st_mtime_ns == written


def test_the_manuals_example_finds_the_twin(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "demo.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out.startswith("library (0.0")
