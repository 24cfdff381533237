"""The tracker's rules, on scripted answers in the rendered street's map."""

import math
from dataclasses import replace

import numpy as np
import pytest
from tracking_support import NOTHING, Robot, at, picture, placed

from buildrec_ros import BasePose, Database, Photo, Session, Source, State, build_database
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.tracking.upright_frame import LOOKING_AHEAD

DARK = np.full((96, 96), 8, np.uint8)
TRACKING, COASTING, LOST = State


@pytest.fixture
def robot(street_database):
    return Robot(Database(street_database))


@pytest.fixture(scope="module")
def road(street, tmp_path_factory):
    """A map with geotags alone: a view every 25 m on a road of 400 m that runs east."""
    image = street.render(street.view_of(street.known[0]))[::3, ::3]
    tags = [Geotag(0.001, 10 + metres / 111_319, heading=90) for metres in range(0, 401, 25)]
    photos = [Photo(f"{i}", image.copy, f"{i}", geotag=tag) for i, tag in enumerate(tags)]
    path = tmp_path_factory.mktemp("road") / "road.db"
    build_database(Source(photos), path)
    return Database(path)


@pytest.fixture
def car(road):
    return Robot(road, period_s=1.0, fast_path=True)


def x_of(track):
    return track.pose.map_from_base.translation[0]


def driven(robot, metres, scale=1.0):
    return [robot.see(robot.posed(at(x)), at(5 + scale * x)).track for x in range(metres + 1)]


def test_one_sure_pose_finds_the_robot_and_gives_map_to_odom(robot):
    assert robot.see().track.to_json() == dict.fromkeys(robot.see().track.to_json()) | {
        "state": "lost"
    }
    track = robot.see(robot.posed(at(3, 4, 90)), at(7, 0, 30)).track
    assert track.state is TRACKING and track.probability > 0.99
    assert max((track.map_from_odom @ at(7, 0, 30)).distance_to(at(3, 4, 90))) < 1e-6


def test_a_parked_robot_holds_still_and_keeps_the_maps_error(robot):
    rng = np.random.default_rng(0)
    tracks = [robot.see(robot.posed(at(rng.normal(0, 0.008))), at(1)).track for _ in range(200)]
    assert {track.state for track in tracks} == {TRACKING}
    assert np.std([x_of(track) for track in tracks[20:]]) < 0.004
    assert tracks[-1].pose.covariance[0, 0] > 0.015**2


def test_the_maps_own_error_is_reported_and_does_not_soften_the_track(robot):
    of_map = np.diag([9.0] * 3 + [0] * 3)
    for x in (0, 0, 0, 1):
        answer = robot.posed(at(x))
        pose = replace(
            answer.pose, covariance=answer.pose.covariance + of_map, map_covariance=of_map
        )
        track = robot.see(replace(answer, pose=pose), at(1)).track
    assert x_of(track) == pytest.approx(1, abs=0.05) and track.pose.covariance[0, 0] > 9


def test_it_coasts_on_calibrated_odometry_and_is_lost_after_100_m(robot):
    driven(robot, 60, scale=1.03)
    tracks = [robot.see(NOTHING, at(5 + 1.03 * x), DARK).track for x in range(61, 165)]
    assert x_of(tracks[49]) == pytest.approx(110, abs=0.3)
    assert np.all(np.diff([track.pose.covariance[1, 1] for track in tracks[:95]]) > 0)
    assert (tracks[94].state, tracks[-1].state) == (COASTING, LOST)
    assert "blank" in tracks[0].reason and "100 m" in tracks[-1].reason


def test_a_kidnapping_that_odometry_does_not_show_is_mended_at_once(robot):
    driven(robot, 5)
    track = robot.see(robot.posed(at(40, 2, 120)), at(10)).track
    assert track.state is TRACKING and x_of(track) == pytest.approx(40)


def test_a_rough_pose_beyond_the_maps_edge_does_not_drag_the_track(robot):
    driven(robot, 20)
    tracks = [robot.see(robot.posed(at(x + 1.5), 0.17), at(5 + x)).track for x in range(21, 26)]
    assert [x_of(track) for track in tracks] == pytest.approx(range(21, 26), abs=0.05)
    assert tracks[0].state is COASTING


NAN = Transform(np.eye(3), np.array([math.nan, 0, 0]))


@pytest.mark.parametrize(
    ("readings", "reason"),
    [
        ([at(56), at(57), at(58)], "jumped"),
        ([at(90), at(17), at(18)], "jumped"),
        ([at(16, 0, 150), at(16, 0, 150) @ at(1), at(16, 0, 150) @ at(2)], "jumped"),
        ([at(0), at(1), at(2)], "reset to zero"),
        ([NAN, NAN, at(18)], "NaN"),
        ([None, None, None], "no odometry"),
    ],
)
def test_bad_odometry_is_named_and_bridged_by_smooth_motion(robot, readings, reason):
    driven(robot, 10)
    tracks = [robot.see(NOTHING, reading, DARK).track for reading in readings]
    assert reason in tracks[0].odometry_reason
    assert [x_of(track) for track in tracks] == pytest.approx([11, 12, 13], abs=0.05)


def test_odometry_that_repeats_itself_while_the_robot_drives_is_overruled(robot):
    driven(robot, 5)
    tracks = [robot.see(robot.posed(at(x)), at(10)).track for x in range(6, 12)]
    assert [x_of(track) for track in tracks] == pytest.approx(range(6, 12), abs=0.05)


def test_blind_and_without_odometry_it_is_soon_lost(robot):
    driven(robot, 3)
    track = [robot.see(image=DARK) for _ in range(60)][-1].track
    assert track.state is LOST and "uncertain" in track.reason


def test_a_frozen_camera_does_not_hold_a_driving_robot_back(robot):
    tracks = [
        robot.see(robot.posed(at(0)), at(5 + x), load=picture(0).copy).track for x in range(5)
    ]
    assert (tracks[-1].state, x_of(tracks[-1])) == (COASTING, pytest.approx(4, abs=0.01))
    assert "frozen" in tracks[-1].reason


@pytest.mark.parametrize("loop_s", [0, 50])
def test_a_looping_clock_or_a_new_sequence_starts_afresh(robot, loop_s):
    driven(robot, 3)
    robot.time_s -= loop_s
    assert robot.see(sequence="" if loop_s else "next").track.state is LOST


def test_a_frame_may_follow_a_later_reading_of_odometry(robot):
    driven(robot, 3)
    ahead = robot.session.coast(round((robot.time_s + 2) * 1e9), at(18))
    track = robot.see(robot.posed(at(4)), at(9)).track
    assert (ahead.state, x_of(ahead)) == (COASTING, pytest.approx(13, abs=0.05))
    assert (track.state, x_of(track)) == (TRACKING, pytest.approx(4, abs=0.01))


def test_a_new_session_keeps_the_track_only_in_the_same_map(robot, road):
    driven(robot, 3)
    other, same = (
        Session(Robot(database).localizer, previous=robot.session).coast(101 * 10**9, None).state
        for database in (road, Database(robot.localizer.database.path))
    )
    assert other is LOST
    assert same is COASTING


def test_a_mounting_that_tf_fails_to_give_is_never_guessed(robot):
    answer, missing = robot.posed(at(0)), {"mounting_reason": "no TF"}
    tracks = [
        robot.see(answer, at(1), **fields).track
        for fields in (missing, {"base_from_camera": LOOKING_AHEAD}, missing)
    ]
    assert [(t.state, t.reason) for t in tracks] == [
        (LOST, "no TF"),
        (TRACKING, ""),
        (COASTING, "no TF"),
    ]


def test_places_do_not_stand_in_for_the_poses_of_a_metric_map(robot, street):
    assert robot.see(placed((0, 12)), camera=street.camera).track.state is LOST
    assert robot.see(placed((0, 12))).track.state is TRACKING


def test_places_carry_on_an_uncalibrated_cameras_track_where_poses_fail(road):
    walker = Robot(road, 0.5)
    walker.see(walker.posed(at(0), 0.5))
    tracks = [walker.see(placed((3 * i, 6))).track for i in range(1, 62)]
    assert [track.state for track in tracks] == [COASTING] * 59 + [TRACKING] * 2
    assert x_of(tracks[18]) == pytest.approx(57, abs=3)


def test_a_hand_held_camera_may_sway_and_stay_on_its_track(robot):
    poses = (at(x) @ Transform.from_rotation_vector((0, 0.05 * (x % 2), 0)) for x in range(9))
    steps = [robot.see(robot.posed(pose)) for pose in poses]
    assert robot.see(image=DARK).track.pose.map_from_base.translation[0] == pytest.approx(
        9, abs=0.2
    )
    assert {step.track.state for step in steps} == {TRACKING}


def test_a_pose_at_a_twin_takes_no_track_from_a_place_that_still_matches(robot):
    driven(robot, 5)
    there, here = placed((75, 9), (5, 5)).places
    places = replace(there, probability=0.96), replace(here, probability=0.04)
    track = robot.see(replace(robot.posed(at(75)), places=places), at(10)).track
    assert x_of(track) == pytest.approx(5, abs=0.1)


def along(car, log_odds, frames=8, start_m=-150, twin_m=None, **fields):
    """The tracks of a drive that sees its place, and maybe a twin, so well in each frame."""
    offsets = [0] if twin_m is None else [0, twin_m]
    answers = (
        placed(*((start_m + 10 * i + offset, log_odds) for offset in offsets))
        for i in range(frames)
    )
    return [car.see(each, at(1 + 10 * i), **fields).track for i, each in enumerate(answers)]


def test_faint_places_along_the_odometry_add_up_to_a_track_on_the_earth(car):
    tracks = along(car, 0.5)
    assert tracks[0].state is LOST and tracks[-1].state is not LOST
    assert x_of(tracks[-1]) == pytest.approx(-80, abs=3)
    assert tracks[-1].geotag.longitude == pytest.approx(10 + 120 / 111_319, abs=1e-4)


def test_a_fast_camera_adds_up_no_more_than_a_slow_one(road):
    def metres_to_tracking(hz):
        robot = Robot(road, 1 / hz)
        steps = ((x, robot.see(placed((x, 3.0)), at(1 + x))) for x in np.arange(0, 80, 8 / hz))
        return next(x for x, step in steps if step.track.state is TRACKING)

    assert metres_to_tracking(30) == pytest.approx(metres_to_tracking(1), abs=8)


def test_a_faint_likeness_never_adds_up_for_a_parked_robot(car):
    states = {car.see(placed((0, 1.0)), at(1), picture(0)).track.state for _ in range(100)}
    assert states == {LOST}


def test_a_faint_likeness_does_not_add_up_in_a_map_with_hardly_another_place(robot):
    answers = (placed((10 + 2 * i, -1.5)) for i in range(20))
    assert {robot.see(each, at(1 + 2 * i)).track.state for i, each in enumerate(answers)} == {LOST}


def test_a_parked_robot_stays_found_on_a_faint_likeness(car):
    along(car, 8)
    for _ in range(5):
        car.time_s += 300
        track = car.see(placed((-80, 1.0)), at(71), picture(0)).track
    assert track.probability > 0.9


def test_places_with_no_heading_are_tracked_too(car):
    for i in range(8):
        track = car.see(placed((-10 * i, 6), yaw=math.nan), at(1 + 10 * i)).track
    assert track.state is TRACKING and x_of(track) == pytest.approx(-70, abs=10)


def test_twins_are_not_chosen_between_until_one_is_missed(car):
    assert {track.state for track in along(car, 12, 5, twin_m=200)} == {LOST}
    track = [car.see(placed((-100 + 10 * i, 6)), at(51 + 10 * i)).track for i in range(2)][-1]
    assert track.state is TRACKING and x_of(track) == pytest.approx(-90, abs=3)


def test_a_jump_to_a_neighbouring_street_is_believed_only_after_a_while(car):
    along(car, 8, 3)
    tracks = [car.see(placed((20 + 10 * i, 8)), at(31 + 10 * i)).track for i in range(14)]
    assert {track.state for track in tracks[2:9]} == {LOST} and "looks alike" in tracks[4].reason
    assert tracks[-1].state is TRACKING and x_of(tracks[-1]) == pytest.approx(150, abs=3)


def test_a_robot_that_is_carried_to_a_neighbouring_street_is_believed_at_once(car):
    along(car, 8, 3)
    track = car.see(placed((20, 8)), at(21)).track
    assert track.state is TRACKING and x_of(track) == pytest.approx(20, abs=3)


def test_one_frame_of_a_neighbouring_street_casts_doubt_on_those_that_follow(car):
    along(car, 8, 3)
    car.see(placed((0, 3), (-120, 2)), at(31))
    track = car.see(placed((-110, 8)), at(41)).track
    assert track.state is COASTING and "looks alike" in track.reason


def test_one_moderate_likeness_and_faint_ones_after_it_find_nothing(car):
    answers = (placed((10 * i, odds)) for i, odds in enumerate([2.2, 0.2, -2, 0, -0.5]))
    assert {car.see(each, at(1 + 10 * i)).track.state for i, each in enumerate(answers)} == {LOST}


def test_a_track_is_not_begun_on_a_frame_that_shows_another_place_better(car):
    answers = placed((0, 2.8)), placed((150, 0.4), (10, 0.2)), placed((20, 1.0))
    tracks = [car.see(each, at(1 + 10 * i)).track for i, each in enumerate(answers)]
    assert [track.state for track in tracks] == [LOST, LOST, COASTING]


@pytest.mark.parametrize(("rows", "state"), [(1, COASTING), (-1, LOST)])
def test_without_odometry_a_view_unlike_the_last_loses_the_robot(car, street, rows, state):
    car.see(placed((0, 9)), image=street.render(street.view_of(street.known[0], 12)))
    image = street.render(street.view_of(street.known[0], 11))
    assert car.see(NOTHING, image=image[::rows]).track.state is state


def test_a_tracked_robot_that_parks_before_a_twin_stays_where_it_is(car):
    along(car, 8)
    tracks = [car.see(placed((120, 12), (-80, 9)), at(71), picture(0)).track for _ in range(30)]
    assert all(t.state is TRACKING and x_of(t) == pytest.approx(-80, abs=3) for t in tracks)


@pytest.mark.parametrize(("yaw", "state"), [(0.0, LOST), (math.pi, COASTING)])
def test_seeing_nothing_counts_only_where_the_map_looks_this_way(car, yaw, state):
    car.see(placed((0, 9), yaw=yaw), at(1))
    assert [car.see(NOTHING, at(1 + 8 * i)) for i in range(1, 12)][-1].track.state is state


def test_faint_likenesses_that_only_fit_each_other_find_nothing(car):
    assert {track.state for track in along(car, -1.0, 20)} == {LOST}


def test_the_error_that_places_share_along_the_street_never_averages_away(car):
    covariance = along(car, 8, 25)[-1].pose.covariance
    assert covariance[0, 0] > 6.0**2 > covariance[1, 1]


@pytest.mark.parametrize(("x", "state"), [(1, LOST), (1.5, COASTING)])
def test_a_new_view_from_wheels_that_stand_still_loses_the_robot_at_once(car, x, state):
    car.see(placed((0, 9), yaw=math.pi), at(1))
    track = car.see(NOTHING, at(x)).track
    assert track.state is state and ("wheels stood still" in track.reason) == (state is LOST)


def test_neither_traffic_nor_a_panning_head_is_taken_for_a_kidnapping(car):
    half_hidden = np.hstack([picture(0)[:, :48], picture(1)[:, 48:]])
    panned = Transform.from_rotation_vector((0, 0, 1)) @ LOOKING_AHEAD
    car.see(placed((0, 9), yaw=math.pi), at(1), picture(0))
    assert car.see(NOTHING, at(1), half_hidden).track.state is COASTING
    assert car.see(NOTHING, at(1), base_from_camera=panned).track.state is COASTING


def test_gps_makes_a_place_likelier_and_is_looked_at_but_fixes_nothing(car, road):
    here = road.map_frame.geotag_of((0, 0, 0))
    assert {car.see(gps=here).track.state for _ in range(20)} == {LOST}
    assert road.viewpoints[car.localizer.expected[0], 0] == pytest.approx(0, abs=1)
    helped, alone = (Robot(road).see(placed((0, 2.5)), gps=gps).track for gps in (here, None))
    assert (helped.state is LOST, alone.state is LOST) == (False, True)


@pytest.mark.parametrize("x", [-100, 190, 1e5])
def test_a_gps_that_is_off_or_frozen_does_no_harm(road, x):
    gps = road.map_frame.geotag_of((x, 0, 0))
    misled, alone = (along(Robot(road, 1.0), 5, gps=reading) for reading in (gps, None))
    assert [(t.state, x_of(t)) for t in misled] == [
        (t.state, pytest.approx(x_of(t))) for t in alone
    ]


def hint(robot, pose):
    robot.session.hint(BasePose(0, pose, np.diag([0.25, 0.25, 0, 0, 0, 0.07])))


def test_a_hint_speeds_the_search_up_and_fixes_nothing(car, road):
    hint(car, at(0))
    assert car.see(odometry=at(1)).track.state is LOST and car.localizer.expected
    assert car.see(placed((0, 2.5)), at(1)).track.state is not LOST
    assert Robot(road).see(placed((0, 2.5))).track.state is LOST


@pytest.mark.parametrize("pose", [at(150), NAN])
def test_a_wrong_hint_is_overruled_and_costs_no_track(car, pose):
    hint(car, pose)
    assert x_of(along(car, 6)[1]) == pytest.approx(-140, abs=3)
    hint(car, pose)
    assert x_of(car.see(NOTHING, at(71), DARK).track) == pytest.approx(-80, abs=3)
