import pytest
from bag_support import EARTH, Recording, planar

from buildrec_ros.outputs.drive_writer import LOOKING_AHEAD
from buildrec_ros.sources.bag.drive import open_frames, open_queries


def test_a_frame_gets_the_newest_fresh_reading_and_no_truth(tmp_path):
    recording = Recording().fix(1, 10).fix(2, 20).fix(2.2, 900, status=-1)
    for time_s in 0.5, 1.5, 2.5, 9:
        recording.image(time_s)
    frames = list(open_frames(recording.save(tmp_path / "bag")).photos)
    east = [each.gps and round(EARTH.viewpoint_of(each.gps)[0]) for each in frames]
    assert east == [None, 10, 20, None]
    assert (frames[1].gps.error_m, frames[1].gps.altitude, frames[1].geotag) == (2, None, None)


def test_a_geotag_lies_between_the_fixes_and_looks_where_the_camera_does(tmp_path):
    recording = Recording().mounted(planar(0, 0, 1) @ LOOKING_AHEAD).image(1.5).image(3.5)
    recording.fix(1, 10).fix(2, 20).fix(3, 30).fix(4, 5000)
    between, at_a_jump = open_queries(recording.save(tmp_path / "bag")).photos
    assert EARTH.viewpoint_of(between.geotag)[[0, 1, 3]] == pytest.approx([15, 0, 1], abs=0.01)
    assert at_a_jump.geotag is None


def test_a_short_way_back_has_no_heading_since_it_may_be_driven_in_reverse(tmp_path):
    recording = Recording().mounted(LOOKING_AHEAD)
    for time_s, east_m in enumerate([0, 20, 40, 60, 55, 50, 70, 90, 110, 90, 70, 50], 1):
        recording.fix(time_s, east_m)
    for time_s in 2.5, 4.5, 7.5, 10.5:
        recording.image(time_s)
    frames = open_queries(recording.save(tmp_path / "bag")).photos
    headings = [each.geotag.heading and round(each.geotag.heading) for each in frames]
    assert headings == [90, None, 90, 270]


@pytest.mark.parametrize("way", ["tf", "topic"])
def test_odometry_is_that_at_the_frames_stamp(tmp_path, way):
    recording = Recording().mounted().image(0.5).image(30)
    for time_s in range(3):
        recording.tf(time_s, "map", "odom", planar(100 * time_s))
        if way == "tf":
            recording.tf(time_s, "odom", "base_link", planar(2 * time_s))
        else:
            recording.odometry(time_s, planar(2 * time_s))
    moving, after_it_stopped = open_frames(recording.save(tmp_path / "bag")).photos
    assert moving.odom_from_base.translation == pytest.approx([1, 0, 0])
    assert after_it_stopped.odom_from_base is None
