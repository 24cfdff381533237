from dataclasses import replace

import numpy as np
import pytest
import yaml
from bag_support import CAMERA, MOUNTING, Recording, planar

from buildrec_ros.errors import ImageError, InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.drive import open_frames, open_queries
from buildrec_ros.sources.bag.options import BagOptions

FRAMES_S = (0.25, 1.1, 2.6)
POSES_S = np.arange(0, 3.1, 0.5)
MAP_FROM_ODOM = planar(100, 50, 1.0)
MOUNTING_OPTION = (*MOUNTING.translation, *MOUNTING.quaternion)


def base_at(time_s):
    return planar(2 * time_s, -time_s, 0.3 * time_s)


def filmed():
    recording = Recording().info(0)
    for time_s in FRAMES_S:
        recording.image(time_s)
    return recording


def assert_poses(recording, tmp_path, frame, origin=None, **options):
    source = open_queries(recording.save(tmp_path / "bag"), BagOptions(**options))
    assert (source.map_frame.frame_id, source.map_frame.repeatable) == (frame, frame != "odom")
    for photo, time_s in zip(source.photos, FRAMES_S, strict=True):
        expected = (origin or Transform.identity()) @ base_at(time_s) @ MOUNTING
        assert max(photo.map_from_camera.distance_to(expected)) < 1e-3


def with_odometry(recording, localised=False):
    for time_s in POSES_S:
        recording.odometry(time_s, base_at(time_s)).tf(time_s, "odom", "base_link", base_at(time_s))
        if localised:
            recording.tf(time_s, "map", "odom", MAP_FROM_ODOM)
    return recording


def with_poses(recording, body=None, **arguments):
    for time_s in POSES_S:
        recording.pose(time_s, base_at(time_s) @ (body or Transform.identity()), **arguments)
    return recording


def test_poses_that_come_late_are_interpolated_and_carried_to_the_camera(tmp_path):
    recording = with_poses(filmed().mounted(), delay_s=2).pose(0, planar(9), "/goal_pose")
    assert_poses(recording, tmp_path, "map")


def test_odometry_sent_both_ways_is_one_source_whose_frame_does_not_repeat(tmp_path):
    assert_poses(with_odometry(filmed().mounted()), tmp_path, "odom")


@pytest.mark.parametrize(
    "options", [{}, {"pose_topic": "tf"}, {"pose_topic": "odom", "map_frame": "map"}]
)
def test_a_localised_robot_gives_poses_in_the_map(tmp_path, options):
    recording = with_odometry(filmed().mounted(), localised=True)
    assert_poses(recording, tmp_path, "map", MAP_FROM_ODOM, **options)


@pytest.mark.parametrize("topic", ["tf", "/odom"])
def test_the_mounting_can_be_given_where_tf_lacks_it(tmp_path, topic):
    options = {"pose_topic": topic, "camera_mounting": MOUNTING_OPTION}
    assert_poses(with_odometry(filmed()), tmp_path, "odom", **options)


@pytest.mark.parametrize(("ours", "theirs"), [("/cam", "/other"), ("/cam", ""), ("", "/other")])
def test_another_robots_tf_and_poses_in_the_same_bag_are_left_out(tmp_path, ours, theirs):
    recording = filmed().tf(0, "base_link", "optical", MOUNTING, f"{ours}/tf_static")
    recording.tf(1, "base_link", "optical", planar(1) @ MOUNTING, f"{theirs}/tf_static")
    for time_s in POSES_S:
        recording.tf(time_s, "odom", "base_link", base_at(time_s), f"{ours}/tf")
        recording.tf(time_s + 0.1, "odom", "base_link", planar(-time_s), f"{theirs}/tf")
        if theirs:
            recording.pose(time_s, planar(-time_s), f"{theirs}/amcl_pose")
    assert_poses(recording, tmp_path, "odom")


def test_a_mounting_on_the_moving_topic_is_no_source_of_poses(tmp_path):
    recording = with_poses(filmed())
    for time_s in POSES_S:
        recording.tf(time_s, "base_link", "optical", MOUNTING)
    assert_poses(recording, tmp_path, "map")


def test_without_tf_upright_poses_are_the_cameras_own(tmp_path):
    assert_poses(with_poses(filmed(), MOUNTING), tmp_path, "map")


def test_the_frame_that_a_topic_is_about_can_be_named(tmp_path):
    assert_poses(with_poses(filmed().mounted(), MOUNTING), tmp_path, "map", base_frame="optical")


@pytest.mark.parametrize(
    ("recording", "reason"),
    [
        (with_poses(filmed()), "to the sky"),
        (with_odometry(filmed().mounted(planar(0.3))), "to the sky"),
        (with_poses(filmed().mounted(), MOUNTING), "on its side"),
        (with_odometry(filmed()), "does not connect 'optical' to 'base_link'; --camera-mounting"),
        (filmed().mounted().pose(50, planar(0)), "no frame .* has a pose"),
        (
            with_poses(with_odometry(filmed().mounted(), localised=True)),
            r"--pose-topic: /pose \(in 'map'\), tf \(in 'map'\)",
        ),
    ],
)
def test_poses_that_would_mislead_are_refused_before_the_first_frame(tmp_path, recording, reason):
    with pytest.raises(InputError, match=reason):
        open_queries(recording.save(tmp_path / "bag"))
    assert len(list(open_frames(tmp_path / "bag").photos)) == len(FRAMES_S)


def test_labels_serve_alone_where_the_poses_cannot(tmp_path, caplog):
    (labels := tmp_path / "labels.csv").write_text("landmark,start,end\nmill,0,1\n")
    bag = with_odometry(filmed()).save(tmp_path / "bag")
    frames = list(open_queries(bag, BagOptions(landmarks=labels)).photos)
    assert [frame.landmark for frame in frames] == ["mill", "mill", ""]
    assert "only the labels" in caplog.text


def test_frames_outside_the_poses_have_none_and_are_counted(tmp_path, caplog):
    recording = with_poses(filmed().mounted().image(-9).image(20))
    frames = open_queries(recording.save(tmp_path / "bag")).photos
    assert [bool(frame.map_from_camera) for frame in frames] == [False, True, True, True, False]
    assert "2 of 5 frames have no pose" in caplog.text


def test_calibration_holds_from_the_start_and_follows_changes(tmp_path, caplog):
    zoomed = replace(CAMERA, fx=90.0, fy=90.0)
    recording = Recording().info(1.5).info(3, zoomed).info(5, k=[0.0] * 9)
    for time_s in range(6):
        recording.image(time_s)
    cameras = [frame.camera for frame in open_frames(recording.save(tmp_path / "bag")).photos]
    assert cameras == [CAMERA, CAMERA, CAMERA, zoomed, zoomed, None]
    assert "not calibrated" in caplog.text
    assert {frame.camera for frame in open_frames(tmp_path / "bag", camera=zoomed).photos} == {
        zoomed
    }


def test_a_rectified_topic_takes_the_projection_matrix(tmp_path):
    projection = [50.0, 0, 32, 0, 0, 50, 24, 0, 0, 0, 1, 0]
    recording = Recording().image(0, "/cam/image_rect").info(0, d=[0.2, 0, 0, 0, 0], p=projection)
    (frame,) = open_frames(recording.save(tmp_path / "bag")).photos
    assert (frame.camera.fx, frame.camera.distortion) == (50, ())


def test_a_raw_calibration_given_for_a_rectified_topic_is_pointed_out(tmp_path, caplog):
    bag = Recording().image(0, "/cam/image_rect").save(tmp_path / "bag")
    list(open_frames(bag, camera=CAMERA).photos)
    assert not caplog.text
    list(open_frames(bag, camera=replace(CAMERA, distortion=(0.2, 0, 0, 0, 0))).photos)
    assert "read it as rectified" in caplog.text


def test_a_calibration_file_is_read_as_rectified_for_a_rectified_topic(tmp_path):
    lens = {"k": CAMERA.matrix.ravel().tolist(), "d": [0.2, 0, 0, 0, 0], "width": 64, "height": 48}
    path = tmp_path / "camera.yaml"
    path.write_text(yaml.safe_dump(lens | {"p": [50, 0, 32, 0, 0, 50, 24, 0, 0, 0, 1, 0]}))
    bag = Recording().image(0, "/zed/left/rect/image").save(tmp_path / "bag")
    (frame,) = open_frames(bag, BagOptions(calibration=path)).photos
    assert (frame.camera.fx, frame.camera.distortion) == (50, ())


@pytest.mark.parametrize(
    ("frames", "baseline_m"),
    [
        ({"left_optical": 0, "right_optical": 0.5}, 0.5),
        ({"cam0": 0, "cam1": 0.5}, 0.5),
        ({"right_mast/left_optical": 0}, 0.5),
        ({"right_optical": 0.5, "left_optical": 0}, 0),
        ({"cam1": 0.5, "cam0": 0}, 0),
        ({"camera_infra2_optical_frame": 0.5}, 0),
    ],
)
def test_a_stereo_baseline_is_counted_once(tmp_path, frames, baseline_m):
    """The right camera's images name the first of the frames."""
    recording, ours = Recording(), next(iter(frames))
    for frame, right_m in frames.items():
        recording.tf(0, "base_link", frame, MOUNTING @ planar(right_m), "/tf_static")
    projection = [50.0, 0, 32, -25, 0, 50, 24, 0, 0, 0, 1, 0]
    recording.image(0, "/cam/image_rect", ours).info(0, frame=ours, p=projection)
    (frame,) = open_frames(recording.save(tmp_path / "bag")).photos
    assert frame.camera.lens_offset == (baseline_m, 0, 0)


def test_a_zstd_copy_is_no_second_camera(tmp_path):
    recording = Recording().info(0).image(0)
    for time_s in (0, 1):
        fields = {"format": "zstd", "data": np.zeros(9, np.uint8)}
        recording.add("/cam/image_raw/zstd", "sensor_msgs/msg/CompressedImage", time_s, "", fields)
    (frame,) = open_frames(recording.save(tmp_path / "bag")).photos
    assert frame.camera == CAMERA and frame.load().shape == (48, 64, 3)


def test_a_bad_frame_keeps_its_place_and_the_size_may_change(tmp_path):
    recording = Recording().image(0).image(1, data=[]).image(2, pixels=np.zeros((20, 30), np.uint8))
    first, bad, last = open_frames(recording.save(tmp_path / "bag")).photos
    assert (first.load().shape, last.load().shape) == ((48, 64, 3), (20, 30))
    with pytest.raises(ImageError, match="no data"):
        bad.load()


@pytest.mark.parametrize(
    "options", [{"spacing_m": 0}, {"stretch_m": np.nan}, {"camera_mounting": (0, 0, 0, 1, 1, 1, 1)}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError):
        BagOptions(**options)
