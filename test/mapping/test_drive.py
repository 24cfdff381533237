import math
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np
import pytest
from bag_support import MOUNTING, START, Recording, S, noise, photos, planar

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import MapFrame, Photo, Source, View
from buildrec_ros.errors import InputError
from buildrec_ros.mapping.drive import open_mapping_drive
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.mapping.keyframes import KeyFrame, select_key_frames
from buildrec_ros.mapping.references import open_references
from buildrec_ros.mapping.registration import register
from buildrec_ros.mapping.stretches import name_by_stretch
from buildrec_ros.outputs.drive_writer import write_drive
from buildrec_ros.sources.bag.options import BagOptions

ODOMETRY = MapFrame("odom", repeatable=False)


@pytest.fixture(scope="module")
def views(street):
    """A sharp frame, and the same with motion blur."""
    sharp = street.render(street.view_of(street.known[0], 12, 10))
    return sharp, cv2.blur(sharp, (11, 1))


def select(poses, images):
    frames = [
        Photo("", lambda image=image: image, None, None, pose, START + i * S // 10)
        for i, (pose, image) in enumerate(zip(poses, images, strict=True))
    ]
    return [key.index for key in select_key_frames(enumerate(frames), 2.0).keys]


def keys_at(poses):
    return [KeyFrame(i, i * S, None, pose @ MOUNTING) for i, pose in enumerate(poses)]


def test_key_frames_are_the_sharp_ones_and_well_spaced(views):
    images = [views[i % 4 != 1] for i in range(80)]
    chosen = select([planar(i / 4) for i in range(80)], images)
    assert all(i % 4 == 1 for i in chosen)
    assert np.ptp(chosen) > 70 and all(1.4 <= step / 4 <= 2.6 for step in np.diff(chosen))


def test_a_parked_robot_gives_one_key_frame_and_a_turning_one_more(views):
    assert len(select([planar(0)] * 60, [views[0]] * 60)) == 1
    assert 6 <= len(select([planar(0, 0, i / 38) for i in range(60)], [views[0]] * 60)) <= 9


def test_blurred_and_blank_frames_are_left_out_even_with_no_rival(views):
    images = [views[0], views[0], views[1], views[0], views[0] * 0, views[0]]
    assert select([planar(3 * i) for i in range(6)], images) == [0, 1, 3, 5]


@pytest.mark.parametrize(("interval_s", "count"), [(0.1, 8), (3, 24)])
def test_a_manifest_is_thinned_like_a_bag_only_if_it_was_filmed(tmp_path, interval_s, count):
    cv2.imwrite(str(tmp_path / "a.png"), noise(0))
    rows = [f"a.png,{at * interval_s},{at / 2},0,0,0,0,0,1" for at in range(24)]
    (tmp_path / "route.csv").write_text("\n".join(["image,stamp,x,y,z,qx,qy,qz,qw", *rows]))
    source = open_references(tmp_path / "route.csv")
    assert source.count == len(list(source.photos)) == count


def test_a_key_frame_takes_fewer_bytes_than_a_lone_view_of_it(street, tmp_path):
    photo = next(iter(street.references().photos))
    build_database(Source([photo, replace(photo, name="filmed", stamp_ns=1)]), tmp_path / "a.db")
    lone, filmed = Database(tmp_path / "a.db").container.blocks("features")[:, 1]
    assert filmed < 0.6 * lone


def test_stretches_follow_the_route_and_a_second_lap_keeps_their_names():
    angles = np.arange(120) * 2 * math.pi / 60
    lap = [planar(19 * math.cos(a), 19 * math.sin(a), a + math.pi / 2) for a in angles]
    names = [key.landmark for key in name_by_stretch(keys_at(lap), 30, [], set())]
    assert [name for name, _ in groupby(names[:55])] == [f"stretch_00{i}" for i in range(1, 5)]
    assert names[60:115] == names[:55]


def test_an_added_drive_takes_the_names_of_mapped_places_and_new_ones_beyond():
    mapped = [View("", "mill", (0, 0), None, planar(0) @ MOUNTING)]
    keys = keys_at([planar(2), planar(20), planar(2, 0, math.pi)])
    named = name_by_stretch(keys, 100, mapped, {"mill", "stretch_001"})
    assert [key.landmark for key in named] == ["mill", "stretch_002", "stretch_002"]


def drifting(count):
    """True poses along a line, and odometry that starts anew, runs long and veers."""
    odometry = [planar(5, 5, 2)]
    for _ in range(count - 1):
        odometry.append(odometry[-1] @ planar(2.04, 0, 0.001))
    return [planar(2 * i) @ MOUNTING for i in range(count)], keys_at(odometry)


def test_registration_follows_drift_and_outvotes_fixes_a_bay_off():
    truth, keys = drifting(100)
    found = {i: planar(3 * (i in (30, 32, 60))) @ truth[i] for i in range(0, 100, 2)}
    placed, frame = register(keys, found, ODOMETRY, MapFrame())
    errors = [key.map_from_camera.distance_to(truth[key.index])[0] for key in placed]
    assert len(placed) == 100 and max(errors) < 0.2 and np.median(errors) < 0.05
    assert not MapFrame().conflict_with(frame) and 0 < frame.alignment_error_m < 0.1


def test_frames_far_beyond_the_last_fix_are_left_out(caplog):
    truth, keys = drifting(100)
    placed, _ = register(keys, dict(enumerate(truth[:10])), ODOMETRY, MapFrame())
    assert len(placed) == 59 and "left out 41" in caplog.text


def test_a_drive_with_too_few_or_contradicting_fixes_is_refused():
    truth, keys = drifting(20)
    for found in (truth[:2], truth[::-1]):
        with pytest.raises(InputError, match=r"starts anew .* cannot be registered"):
            register(keys, dict(enumerate(found)), ODOMETRY, ODOMETRY)


def test_a_frame_named_map_is_kept_only_if_it_is_the_databases():
    truth, keys = drifting(20)
    own = {key.index: key.map_from_camera for key in keys}
    assert register(keys, own, MapFrame(), MapFrame()) == (keys, MapFrame())
    placed, _ = register(keys, dict(enumerate(truth)), MapFrame(), MapFrame())
    assert placed[9].map_from_camera.distance_to(truth[9])[0] < 0.1


def test_a_table_names_the_views_and_even_a_short_range_gets_one(tmp_path, caplog):
    write_drive(tmp_path / "bag", photos(12))
    table = tmp_path / "landmarks.csv"
    table.write_text("landmark,name,start,end\nmill,Mill,0,5\nhut,,6,6\nbarn,,7.2,7.4\n")
    source = open_mapping_drive(tmp_path / "bag", BagOptions(landmarks=table))
    assert [name for name, _ in groupby(view.landmark for view in source.photos)] == ["mill", "hut"]
    assert source.landmarks["mill"].name == "Mill" and "barn" in caplog.text


def test_a_bag_without_poses_gives_views_by_time(tmp_path, caplog):
    write_drive(tmp_path / "bag", [replace(each, map_from_camera=None) for each in photos(25)])
    views = list(open_mapping_drive(tmp_path / "bag").photos)
    assert len(views) == 25 and len({view.landmark for view in views}) == 2
    assert "no poses" in caplog.text


def test_a_bag_of_depth_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="depth image"):
        open_mapping_drive(Recording().image(0, encoding="32FC1").save(tmp_path / "bag"))


def test_the_views_of_a_camera_on_its_head_are_stored_upright(tmp_path):
    upside_down = MOUNTING @ planar(0, 0, math.pi)
    recording = Recording().mounted(upside_down).image(0, pixels=noise(1)).pose(0, planar(0))
    bag = recording.save(tmp_path / "bag")
    (view,) = open_mapping_drive(bag, BagOptions(base_frame="base_link")).photos
    assert np.array_equal(view.load(), noise(1)[::-1, ::-1])
    assert view.map_from_camera.distance_to(MOUNTING) == pytest.approx((0, 0), abs=1e-6)
