import cv2
import numpy as np
import pytest
from bag_support import EARTH, planar
from survey_support import (
    SMALL,
    STEP_M,
    centres,
    passing,
    record,
    seen_from,
    shape_error,
    true_centres,
)
from video_support import write_video

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.mapping.references import open_survey
from buildrec_ros.simulation import BASE_FROM_CAMERA
from buildrec_ros.sources.bag.options import BagOptions
from buildrec_ros.sources.opening import SourceOptions

pytest.importorskip("pycolmap")
EVERY_FRAME = BagOptions(spacing_m=0.1)


def survey(path, **options):
    source = open_survey(path, SourceOptions(**{"bag": EVERY_FRAME} | options))
    return source, list(source.photos)


def folder_of(path, images):
    path.mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(path / f"{number}.png"), image)
    return path


def test_odometry_gives_the_scale_and_carries_the_map_past_a_covered_lens(tmp_path):
    frames = passing(2, 14)
    covered = [(0 * image if 5 <= i < 9 else image, base) for i, (image, base) in enumerate(frames)]
    source, photos = survey(record(covered).save(tmp_path / "bag"))
    seen = [*frames[:5], *frames[9:]]
    assert shape_error(centres(photos), true_centres(seen)) < 0.3
    assert np.abs(centres(photos)[:, 2] - 1.2).max() < 0.2
    assert (source.map_frame.frame_id, source.map_frame.metric) == ("map", True)
    assert [run[2:] for run in source.survey["unplaced"]] == [(4, "it is blank")]
    assert min(photo.pose_error[0] for photo in photos) > 0.02
    assert photos[0].pose_error[0] > 0.02 * 6 * STEP_M  # the wheels' own error, from the middle


@pytest.mark.parametrize("to_m", [45, 110], ids=["a look-alike", "another house"])
def test_a_robot_that_was_carried_gets_no_poses_past_the_break(tmp_path, to_m):
    source, photos = survey(record(passing(2, 14)[:7], passing(to_m, 4)).save(tmp_path / "bag"))
    assert [photo.map_from_camera is not None for photo in photos] == [True] * 7 + [False] * 4
    ((first, _, count, reason),) = source.survey["unplaced"]
    assert (first, count) == (photos[7].name, 4)
    assert "break" in reason


def test_rtk_places_the_antenna_despite_an_outlier_and_a_gap(tmp_path):
    frames = passing(2, 14)
    bag = record(frames, wheels=False)
    for second, (_, base) in enumerate(frames):
        if second not in (7, 8):
            bag.fix(second, *base.translation[:2] + (40 if second == 3 else 0))
            bag.messages[-1][3]["position_covariance"] = 0.02**2 * np.eye(3)
    source, photos = survey(bag.save(tmp_path / "bag"))
    on_earth = [EARTH.viewpoint_of(source.map_frame.geotag_of(each)) for each in centres(photos)]
    assert np.abs(np.array(on_earth)[:, :2] - true_centres(frames)[:, :2]).max() < 0.08
    assert source.map_frame.alignment_error_m < 0.03


def test_geotags_part_two_look_alikes_that_the_images_chain_together(tmp_path):
    frames = passing(2, 14)
    bag = record(frames[:8], frames[4:12], wheels=False)
    for second in range(16):
        bag.fix(second, *np.add(frames[0][1].translation[:2], (STEP_M * second, 0)))
        bag.messages[-1][3]["position_covariance"] = 0.2**2 * np.eye(3)
    _, photos = survey(bag.save(tmp_path / "bag"))
    assert np.diff(centres(photos)[:, 0]) == pytest.approx([STEP_M] * 15, abs=0.3)


def test_gps_too_rough_for_a_short_route_leaves_it_off_the_earth(tmp_path, caplog):
    frames = passing(2, 14)[:4]
    bag = record(frames)
    for second, (_, base) in enumerate(frames):
        bag.fix(second, *base.translation[:2])
    source, photos = survey(bag.save(tmp_path / "bag"))
    assert source.map_frame.origin is None
    assert "not on the Earth" in caplog.text
    assert shape_error(centres(photos), true_centres(frames)) < 0.1


def test_a_video_has_no_scale_until_positions_give_it_one(tmp_path, caplog):
    frames = passing(2, 14)[:7]
    video, truth = write_video(tmp_path / "a.mp4", [a for a, _ in frames]), true_centres(frames)
    assert not survey(video, camera=SMALL)[0].map_frame.metric
    assert "give --camera-height or --positions" in caplog.text
    rows = [f"{at / 10},{','.join(map(str, truth[at]))}\n" for at in (0, 3, 6)]
    (tmp_path / "p.csv").write_text("stamp,x,y,z\n" + "".join(rows))
    source, photos = survey(video, camera=SMALL, positions=tmp_path / "p.csv")
    assert source.map_frame.metric
    assert np.abs(centres(photos) - truth).max() < 0.1


def test_folders_name_the_views_and_a_stranger_is_kept_without_a_pose(tmp_path):
    images = [image for image, _ in passing(2, 14)[:6]]
    folder_of(tmp_path / "bakery", [*images[:3], passing(110, 4)[0][0], *images[3:]])
    source, photos = survey(tmp_path)
    assert {photo.landmark for photo in photos} == {"bakery"}
    assert [photo.name for photo in photos if not photo.map_from_camera] == ["bakery/3.png"]
    assert source.survey["placed"] == 6


def test_copies_of_one_picture_are_refused_in_a_line(shared_data):
    with pytest.raises(InputError, match="cannot map"):
        survey(shared_data / "user_files" / "exif")


def panning():
    image, matrix = passing(2, 14)[2][0], SMALL.matrix
    turns = (cv2.Rodrigues(np.array([0, 0.05 * step, 0]))[0] for step in range(-2, 3))
    return [
        cv2.warpPerspective(image, matrix @ r @ np.linalg.inv(matrix), SMALL.size) for r in turns
    ]


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (lambda: [np.full((120, 160, 3), 90, np.uint8)] * 9, "it is blank"),
        (lambda: [passing(2, 14)[0][0]] * 9, "the camera does not move"),
        (lambda: [image for image, _ in passing(2, 14)[:2]], "it has 2 frames"),
        (lambda: [image[:24, :32].copy() for image, _ in passing(2, 14)], "too small"),
        (panning, "turns but does not move"),
    ],
)
def test_a_recording_that_makes_no_map_gets_its_cause(tmp_path, images, cause):
    with pytest.raises(InputError, match=cause):
        survey(write_video(tmp_path / "a.mp4", images()))


def test_positions_expose_a_robot_that_was_carried_with_its_lens_covered(tmp_path):
    before = [(image * (i < 7), base) for i, (image, base) in enumerate(passing(2, 14)[:12])]
    bag = record(before, passing(110, 4))
    for second, (_, base) in enumerate([*before, *passing(110, 4)]):
        bag.fix(second, *base.translation[:2])
        bag.messages[-1][3]["position_covariance"] = 0.2**2 * np.eye(3)
    source, photos = survey(bag.save(tmp_path / "bag"))
    assert [photo.map_from_camera is not None for photo in photos] == [True] * 7 + [False] * 4
    assert "contradict" in source.survey["unplaced"][-1][3]


def test_a_strip_of_the_robots_body_does_not_hold_the_route_back(tmp_path):
    frames, strip = passing(2, 14)[:7], passing(110, 4)[0][0][100:200]
    covered = [(np.vstack([image[:200], strip]), base) for image, base in frames]
    photos = survey(record(covered).save(tmp_path / "bag"))[1]
    assert shape_error(centres(photos), true_centres(frames)) < 0.15


def test_time_ranges_name_some_views_and_the_rest_are_stretches(tmp_path):
    (tmp_path / "l.csv").write_text("landmark,start,end\nbakery,0,0.15\n")
    video = write_video(tmp_path / "a.mp4", [image for image, _ in passing(2, 14)[:4]])
    options = BagOptions(spacing_m=0.1, landmarks=tmp_path / "l.csv")
    landmarks = [photo.landmark for photo in survey(video, camera=SMALL, bag=options)[1]]
    assert landmarks == ["bakery", "bakery", "stretch_001", "stretch_001"]


def test_a_turn_on_the_spot_leaves_the_scale_beyond_it_in_doubt_unless_wheels_tell_it(tmp_path):
    cameras = [planar(5 + 1.5 * i, -13) for i in range(4)]
    cameras += [planar(9.5, -13, -0.3 * i) for i in range(1, 5)]
    cameras += [planar(9.5 + 1.5 * i, -13, -1.2) for i in range(1, 4)]
    bases = [camera @ planar(*-BASE_FROM_CAMERA.translation[:2]) for camera in cameras]
    frames = [(seen_from(base), base) for base in bases]
    photos = survey(record(frames).save(tmp_path / "bag"))[1]
    assert shape_error(centres(photos)[[0, -1]], true_centres(frames)[[0, -1]]) < 0.3
    source, photos = survey(record(frames, wheels=False).save(tmp_path / "bare"))
    assert len(source.survey["scale_breaks"]) == 1
    assert photos[-1].pose_error[0] > 1


def test_a_wrong_calibration_is_refused_rather_than_bending_the_route(shared_data, tmp_path):
    files = sorted((shared_data / "drive" / "first").iterdir())[90:130:2]
    folder = folder_of(tmp_path / "turn", [cv2.imread(str(file)) for file in files])
    with pytest.raises(InputError, match=r"focal length of 5[2-5]\d pixels and not 620"):
        survey(folder, camera=Camera(931, 282, 620, 620, 455.4, 138.8))
